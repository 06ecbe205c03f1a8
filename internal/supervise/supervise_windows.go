package supervise

import (
	"os"
	"os/exec"
	"syscall"
)

// These are caught so that the proxy outlasts the command.
func relayedSignals() []os.Signal { return []os.Signal{os.Interrupt, syscall.SIGTERM} }

// A console sends its events to every process that is attached to it.
func terminalAlsoSends(os.Signal) bool { return true }

func await(cmd *exec.Cmd) (Exit, error) {
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return Exit{}, err
	}
	return Exit{Code: cmd.ProcessState.ExitCode()}, nil
}

// DieOf has nothing to do where there is no death by signal.
func DieOf(syscall.Signal) {}
