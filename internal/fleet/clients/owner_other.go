//go:build !unix

package clients

import "io/fs"

// restoreOwner has nothing to do where a new file inherits its directory's access.
func restoreOwner(string, fs.FileInfo) {}
