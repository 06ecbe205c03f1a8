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
// and not the command, so when the command is suspended, we are too.
func await(cmd *exec.Cmd) (Exit, error) {
	for {
		var status syscall.WaitStatus
		switch _, err := syscall.Wait4(cmd.Process.Pid, &status, syscall.WUNTRACED, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return Exit{}, err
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

// DieOfInterrupt ends the process as the command ended. A script takes a mere
// exit code of 130 to mean that Ctrl-C was dealt with, and goes on.
func DieOfInterrupt() {
	signal.Reset(syscall.SIGINT)
	_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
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
