// Package supervise runs an agent's command as sidesign's child: with the
// environment that leads it to the proxy, and as if a shell had started it.
package supervise

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
)

// An Exit is how a command ended, as a shell would report it.
type Exit struct {
	Code int

	// Interrupted says that it died of SIGINT. See [DieOf].
	Interrupted bool
}

// A StartError is why a command could not be started.
type StartError struct{ error }

// ExitCode returns what a shell exits with after such a failure.
func (e StartError) ExitCode() int {
	if errors.Is(e.error, exec.ErrNotFound) || errors.Is(e.error, fs.ErrNotExist) {
		return 127
	}
	return 126
}

// A Command is one that has been found, and not yet run.
type Command struct {
	args    []string
	signals chan os.Signal
}

// Prepare finds the command that args name. From then on the process's signals
// are kept for that command.
func Prepare(args []string) (*Command, error) {
	if _, err := exec.LookPath(args[0]); err != nil {
		return nil, StartError{err}
	}
	c := &Command{args: args, signals: make(chan os.Signal, 8)}
	for _, sig := range relayedSignals() {
		if !signal.Ignored(sig) { // What nohup has made us ignore, the command inherits.
			signal.Notify(c.signals, sig)
		}
	}
	return c, nil
}

// Run runs the command with an environment, passes signals on to it, and returns how it ended.
func (c *Command) Run(env []string, stdin, stdout *os.File) (Exit, error) {
	cmd := exec.Command(c.args[0], c.args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, os.Stderr
	cmd.Env = env
	cmd.SysProcAttr = endWithParent()
	runtime.LockOSThread() // To Linux, the parent is the thread that started the command.
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return Exit{}, StartError{err}
	}
	go func() {
		for sig := range c.signals {
			if !terminalAlsoSends(sig) {
				_ = cmd.Process.Signal(sig) // It may just have exited.
			}
		}
	}()
	return await(cmd)
}
