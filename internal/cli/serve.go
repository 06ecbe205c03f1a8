package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"go.uber.org/zap"
)

func (c *command) serve(ctx context.Context) error {
	sandbox := c.flags.Bool("sandbox", false, "")
	if err := c.parse(0); err != nil {
		return err
	}
	s, err := load(func(s *settings) error {
		s.sandbox = *sandbox
		return errors.Join(s.checkExposure(), s.checkFiles())
	})
	if err != nil {
		return err
	}
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)

	a, err := start(s, c.version, hangup)
	if err != nil {
		return err
	}
	select {
	case err = <-a.failed:
	case <-ctx.Done():
		s.log.Info("shutting down", zap.Duration("delay", s.ShutdownDelay))
		a.draining.Store(true) // Not ready, yet still serving, while load balancers take note.
		time.Sleep(s.ShutdownDelay)
	}
	a.stop(s.ShutdownTimeout)
	return err
}
