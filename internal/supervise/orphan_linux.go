package supervise

import "syscall"

// endWithParent has the kernel kill the command if we are killed, since it would
// otherwise live on without its proxy.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
