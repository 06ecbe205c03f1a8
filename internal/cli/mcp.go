package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"sidesign/internal/app"
)

func (c *command) mcp(ctx context.Context) error {
	c.offerSandbox()
	if err := c.parse(0); err != nil {
		return err
	}
	s, err := c.loadPrivate(nil)
	if err != nil {
		return err
	}
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	a, err := app.Open(s)
	if err != nil {
		return err
	}
	defer a.Close()
	go func() {
		for range hangup {
			a.Reload()
		}
	}()
	return a.ServeTools(ctx, os.Stdin, os.Stdout)
}
