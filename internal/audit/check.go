package audit

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"sidesign/internal/keys/state"
)

// Check returns the reason why [Open] would refuse path, if it can see one. It
// creates and changes nothing, so it cannot tell that a disk is full.
func Check(path string) error {
	if err := check(path); err != nil {
		return cannotOpen(err)
	}
	return nil
}

func check(path string) error {
	if path == Stdout {
		return nil
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return state.CheckWritable(filepath.Dir(path))
	case err != nil:
		return err
	case isStream(info):
		return state.CheckWritable(path)
	}
	in, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := checkIsAuditFile(in, info); err != nil {
		return err
	}
	end, _ := readEnd(in, info.Size())
	if err := checkKind(path, end.last, false); err != nil {
		return err
	}
	if err := state.CheckWritable(lockPath(path)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return state.CheckWritable(filepath.Dir(lockPath(path)))
}
