//go:build !unix

package state

import "os"

// CheckWritable can only tell that path exists, since here the one test of a right is to use it.
func CheckWritable(path string) error {
	_, err := os.Stat(path)
	return err
}

func checkEnterable(path string) error { return CheckWritable(path) }
