//go:build !linux

package supervise

import "syscall"

// endWithParent has nothing to ask of a kernel other than Linux.
func endWithParent() *syscall.SysProcAttr { return nil }
