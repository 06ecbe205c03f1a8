//go:build unix

package clients

import (
	"io/fs"
	"os"
	"syscall"
)

// restoreOwner gives the file at path the owner and group that old had, so that
// an edit under sudo does not lock the proxy out. Only root can give a file
// away, and anyone else's edit must still succeed, so failure is no error.
func restoreOwner(path string, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok && os.Lchown(path, int(stat.Uid), int(stat.Gid)) != nil {
		_ = os.Lchown(path, -1, int(stat.Gid))
	}
}
