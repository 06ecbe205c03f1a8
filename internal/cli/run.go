package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
)

// run runs a command with a proxy of its own. Signals are the command's to act
// on, so the proxy lasts exactly as long as the command does.
func (c *command) run(ctx context.Context) error {
	sandbox := c.flags.Bool("sandbox", false, "")
	if err := c.parse(-1); err != nil {
		return err
	}
	if c.flags.NArg() == 0 {
		return usagef("run needs a command, as in `sidesign run -- python agent.py`")
	}
	s, err := load(func(s *settings) error {
		s.adaptForRun(*sandbox)
		return s.checkFiles()
	})
	if err != nil {
		return err
	}
	// Before the proxy starts, so that a mistyped command costs no registration.
	if _, err := exec.LookPath(c.flags.Arg(0)); err != nil {
		return cannotRun(err)
	}
	signals := make(chan os.Signal, 8)
	for _, sig := range relayedSignals() {
		if !signal.Ignored(sig) { // What nohup has made us ignore, the command inherits.
			signal.Notify(signals, sig)
		}
	}

	if s.CABundleFile == "" {
		dir, err := tempDir()
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		s.CABundleFile = filepath.Join(dir, "ca-bundle.pem")
	}
	if s.CABundleFile, err = filepath.Abs(s.CABundleFile); err != nil { // The command may change directory.
		return err
	}
	a, err := start(s, c.version, nil)
	if err != nil {
		return err
	}
	defer a.stop(0) // Nobody is left to wait for a reply.
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}

	cmd := exec.Command(c.flags.Arg(0), c.flags.Args()[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = agentEnvironment(os.Environ(), "http://"+a.addr.String(), s.CABundleFile, s.interceptedHosts())
	return supervise(cmd, signals)
}

// adaptForRun makes the proxy the command's alone: on a free loopback port, with
// no tokens or TLS, and quiet.
func (s *settings) adaptForRun(sandbox bool) {
	s.sandbox, s.Listen, s.ForwardProxy = sandbox, "127.0.0.1:0", true
	s.ClientsFile, s.TLSCertFile, s.TLSKeyFile = "", "", ""
	if sandbox {
		s.CABundleFile = "" // Agents of a real proxy may rely on that file.
	}
	s.OtherHosts, s.LogLevel = cmp.Or(s.OtherHosts, "tunnel"), cmp.Or(s.LogLevel, "warn")
	if strings.TrimSpace(os.Getenv("SIDESIGN_ADMIN_LISTEN")) == "" {
		s.AdminListen = ""
	}
	// The command's own CA variables are about to be replaced, so what they named goes into the bundle.
	for _, name := range caVariables() {
		s.extraRoots = append(s.extraRoots, os.Getenv(name))
	}
}

// supervise runs cmd, passes signals on to it, and returns how it ended.
func supervise(cmd *exec.Cmd, signals <-chan os.Signal) error {
	if err := cmd.Start(); err != nil {
		return cannotRun(err)
	}
	go func() {
		for sig := range signals {
			if !terminalAlsoSends(sig) {
				_ = cmd.Process.Signal(sig) // It may just have exited.
			}
		}
	}()
	return await(cmd)
}

func cannotRun(err error) error {
	fmt.Fprintln(os.Stderr, "sidesign: cannot run the command:", err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitCode(127)
	}
	return exitCode(126)
}
