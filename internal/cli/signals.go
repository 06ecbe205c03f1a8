package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"sidesign/internal/supervise"
)

// A signalStyle is what signals do to a command.
type signalStyle int

const (
	// secondSignalKills lets a command finish its work after the first SIGINT or SIGTERM.
	secondSignalKills signalStyle = iota
	// pipeFilter is the same for a command that `| head` should end too.
	pipeFilter
	// signalsAreTheChilds leaves it to the command that sidesign runs to act on them.
	signalsAreTheChilds
	// noSignalKills is for a command whose death would be taken for consent. SIGHUP asks it to stop as well.
	noSignalKills
)

// catchSignals returns a context that ends with the first signal to stop.
func (p *program) catchSignals(ctx context.Context, style signalStyle) context.Context {
	// A reader of the log that exits must not end a request, least of all one for a key.
	// An ignored SIGPIPE would be inherited by the command under `run`; a caught one is not.
	if style != pipeFilter {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	}

	stops := make(chan os.Signal, 2)
	signal.Notify(stops, syscall.SIGTERM)
	if style != signalsAreTheChilds || !signal.Ignored(os.Interrupt) { // Once caught, it would not be ignored in the child.
		signal.Notify(stops, os.Interrupt)
	}
	if style == noSignalKills {
		signal.Notify(stops, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		cancel(fmt.Errorf("%v signal received", <-stops))
		if style == secondSignalKills || style == pipeFilter {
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
