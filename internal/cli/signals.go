package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"sidesign/internal/supervise"
)

// catchSignals returns a context that ends with the first SIGINT or SIGTERM. The
// second ends the process, unless the signals are for a command that it runs.
func (p *program) catchSignals(cmd *cobra.Command) context.Context {
	// A reader of the log that exits must not end a request, least of all one for a key.
	// An ignored SIGPIPE would be inherited by the command under `run`; a caught one is not.
	if !strings.HasPrefix(cmd.CommandPath(), "sidesign audit") { // It is a filter, which `| head` should end.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	}

	supervising := cmd.Name() == "run" || cmd.Name() == "guard"
	stops := make(chan os.Signal, 2)
	signal.Notify(stops, syscall.SIGTERM)
	if !supervising || !signal.Ignored(os.Interrupt) { // Once caught, it would not be ignored in the command.
		signal.Notify(stops, os.Interrupt)
	}
	if cmd.Name() == "hook" {
		signal.Notify(stops, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancelCause(cmd.Context())
	go func() {
		cancel(fmt.Errorf("%v signal received", <-stops))
		if !supervising && cmd.Name() != "hook" { // A hook that died of a signal would let its call run.
			os.Exit(p.dieOf((<-stops).(syscall.Signal)))
		}
	}()
	return ctx
}

// catchHangups keeps a SIGHUP from ending the process, and returns a function that sets what each one does.
func catchHangups() (onHangup func(func())) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	return func(reload func()) {
		go func() {
			for range hangups {
				reload()
			}
		}()
	}
}

// dieOf ends the process by sig. Where it cannot, it returns the exit code that a shell would report.
func (p *program) dieOf(sig syscall.Signal) int {
	p.stderr.Flush()
	supervise.DieOf(sig)
	return 128 + int(sig)
}
