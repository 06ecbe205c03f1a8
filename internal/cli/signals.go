package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"sidesign/internal/supervise"
)

// catchSignals returns a context that ends with the first SIGINT or SIGTERM. The
// second ends the process, unless it is `run`, whose signals are its command's.
func (c *command) catchSignals(ctx context.Context) context.Context {
	// A reader of the log that exits must not end a request, least of all one for a key.
	// An ignored SIGPIPE would be inherited by the command under `run`; a caught one is not.
	if c.flags.Name() != "audit" { // It is a filter, which `| head` should end.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	}

	supervising := c.flags.Name() == "run"
	stops := make(chan os.Signal, 2)
	signal.Notify(stops, syscall.SIGTERM)
	if !supervising || !signal.Ignored(os.Interrupt) { // Once caught, it would not be ignored in the command.
		signal.Notify(stops, os.Interrupt)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		cancel(fmt.Errorf("%v signal received", <-stops))
		if !supervising {
			os.Exit(c.dieOf((<-stops).(syscall.Signal)))
		}
	}()
	return ctx
}

// dieOf ends the process by sig. Where it cannot, it returns the exit code that a shell would report.
func (c *command) dieOf(sig syscall.Signal) int {
	c.stderr.Flush()
	supervise.DieOf(sig)
	return 128 + int(sig)
}
