package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"sidesign/internal/app"
	"sidesign/internal/supervise"
)

func (c *command) serve(ctx context.Context) error {
	c.offerSandbox()
	if err := c.parse(0); err != nil {
		return err
	}
	s, err := c.load(func(s *app.Settings) error { return errors.Join(s.CheckExposure(), s.CheckFiles()) })
	if err != nil {
		return err
	}
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	server, err := app.Start(s)
	if err != nil {
		return err
	}
	go func() {
		for range hangup {
			server.Reload()
		}
	}()
	return server.Run(ctx)
}

func (c *command) run(ctx context.Context) error {
	c.offerSandbox()
	if err := c.parse(-1); err != nil {
		return err
	}
	if c.flags.NArg() == 0 {
		return usagef("run needs a command, as in `sidesign run -- python agent.py`")
	}
	s, err := c.loadPrivate((*app.Settings).AdaptForRun)
	if err != nil {
		return err
	}
	exit, err := app.RunCommand(ctx, s, c.flags.Args())
	if failed, ok := errors.AsType[supervise.StartError](err); ok {
		fmt.Fprintln(c.stderr, "sidesign: cannot run the command:", failed)
		return exitCode(failed.ExitCode())
	} else if err != nil {
		return err
	}
	if exit.Interrupted {
		return exitCode(c.dieOf(syscall.SIGINT))
	}
	return exitCode(exit.Code)
}

func (c *command) sandbox(ctx context.Context) error {
	quotas := c.flags.Bool("quotas", false, "")
	if err := c.parse(0); err != nil {
		return err
	}
	s, err := c.load(nil)
	if err != nil {
		return err
	}
	s.Quotas = *quotas
	return app.ServeSandbox(ctx, s)
}

func (c *command) demo(ctx context.Context) error {
	if err := c.parse(0); err != nil {
		return err
	}
	return runDemo(ctx, c.version)
}
