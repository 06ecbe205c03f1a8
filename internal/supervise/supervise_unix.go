//go:build unix

package supervise

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func relayedSignals() []os.Signal {
	return []os.Signal{
		syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGTSTP, syscall.SIGCONT,
	}
}

// await returns how cmd ended, as a shell would report it. The shell watches us
// and not the command, so when the command is suspended, we are too. It waits for
// any child, because a container's first process inherits every orphan.
func await(cmd *exec.Cmd) (Exit, error) {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return Exit{}, err
		case pid != cmd.Process.Pid:
		case status.Exited():
			return Exit{Code: status.ExitStatus()}, nil
		case status.Signaled() && status.Signal() == syscall.SIGINT:
			return Exit{Code: 130, Interrupted: true}, nil
		case status.Signaled():
			return Exit{Code: 128 + int(status.Signal())}, nil
		case status.StopSignal() == syscall.SIGTSTP:
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		}
	}
}

// DieOf ends the process by sig, and returns if it cannot. A script takes a mere
// exit code of 130 to mean that Ctrl-C was dealt with, and goes on.
func DieOf(sig syscall.Signal) {
	if os.Getpid() == 1 { // No signal of its own ends a container's first process.
		return
	}
	signal.Reset(sig)
	_ = syscall.Kill(os.Getpid(), sig)
	time.Sleep(100 * time.Millisecond) // It arrives on another thread, or never if it is ignored.
}

// terminalAlsoSends reports whether sig is one that a terminal sends to its whole
// foreground group, and we are in that group. The command then has it already,
// and many programs take a second Ctrl-C as an order to skip their cleanup.
func terminalAlsoSends(sig os.Signal) bool {
	if sig != syscall.SIGINT && sig != syscall.SIGQUIT && sig != syscall.SIGTSTP {
		return false
	}
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	foreground, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && foreground == own
}
