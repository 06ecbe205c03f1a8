package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// CheckCreate reports why this user could not make a file in d, after making d
// itself if need be. It tries nothing out.
func (d Dir) CheckCreate() error {
	path := string(d)
	info, err := os.Stat(path)
	switch parent := filepath.Dir(path); {
	case errors.Is(err, fs.ErrNotExist) && parent != path:
		return Dir(parent).CheckCreate()
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is not a directory", path)
	}
	return checkEnterable(path)
}
