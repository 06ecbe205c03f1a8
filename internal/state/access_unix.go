//go:build unix

package state

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// CheckWritable reports why this user could not write to a file or directory. It tries nothing out.
func CheckWritable(path string) error {
	if err := unix.Access(path, unix.W_OK); err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: err}
	}
	return nil
}
