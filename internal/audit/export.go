package audit

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Export writes the files as one tar archive, each as far as it is written by now. It takes
// audit files alone, since the directory that holds them may hold keys too.
func (inputs Inputs) Export(out io.Writer) error {
	for _, in := range inputs {
		if in.name == standardInput {
			return errors.New("standard input cannot be exported; name the audit files, or their directory")
		}
		if in.ok && !bytes.HasPrefix(in.line.text, []byte(lineStart)) {
			return fmt.Errorf("%s is no audit file, so nothing was exported; name the audit files alone", in.name)
		}
	}
	archive := tar.NewWriter(out)
	for _, in := range inputs {
		if err := exportFile(archive, in.name); err != nil {
			return err
		}
	}
	return archive.Close()
}

func exportFile(archive *tar.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	whole, err := filepath.Abs(path) // Replicas' files may differ in their directories alone.
	if err != nil {
		return err
	}
	name := filepath.ToSlash(whole[len(filepath.VolumeName(whole))+1:])
	if err := archive.WriteHeader(&tar.Header{Name: name, Size: info.Size(), Mode: 0o600, ModTime: info.ModTime()}); err != nil {
		return err
	}
	_, err = io.CopyN(archive, file, info.Size())
	return err
}
