//go:build !unix

package audit

import "os"

// checkWritable can only tell that path exists, since here the one test of a right is to use it.
func checkWritable(path string) error {
	_, err := os.Stat(path)
	return err
}
