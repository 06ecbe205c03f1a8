//go:build unix

package clients

import (
	"os"
	"syscall"
	"testing"
)

func TestRootsEditKeepsTheFilesOwner(t *testing.T) {
	path := fileWith(t, "")
	if err := os.Chown(path, 1234, 5678); err != nil {
		t.Skip("only root can give a file away")
	}
	mustAdd(t, path, "a")
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); err != nil || stat.Uid != 1234 || stat.Gid != 5678 {
		t.Errorf("the file belongs to %d:%d: %v", stat.Uid, stat.Gid, err)
	}
}
