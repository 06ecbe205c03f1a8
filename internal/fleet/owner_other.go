//go:build !unix

package fleet

import "io/fs"

// restoreOwner has nothing to do where a new file inherits its directory's access.
func restoreOwner(string, fs.FileInfo) {}
