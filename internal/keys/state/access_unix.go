//go:build unix

package state

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// CheckWritable reports why this user could not write to a file or directory. It tries nothing out.
func CheckWritable(path string) error { return checkAccess(path, unix.W_OK) }

// checkEnterable is for a directory in which a file is to be made.
func checkEnterable(path string) error { return checkAccess(path, unix.W_OK|unix.X_OK) }

func checkAccess(path string, mode uint32) error {
	if err := unix.Access(path, mode); err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: err}
	}
	return nil
}
