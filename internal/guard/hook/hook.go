// Package hook decides the one tool call that a coding agent hands to its pre-tool hook. It fails closed.
package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"sidesign/internal/guard"
	"sidesign/internal/guard/hosts"
	"sidesign/internal/guard/rules"
	"sidesign/internal/screen"
)

// exitBlock is the exit code by which a hook stops a call in every host. Go's runtime gives it for a panic too.
const exitBlock = 2

// auditGrace is how long a hook that has run out of time may take to write its audit record.
const auditGrace = 2 * time.Second

// A Process is the rest of the program. A hook asks for each part only when it needs that, since most calls fit no rule.
type Process interface {
	// Load reads the rules and the settings. It is called first.
	Load() (rules.Rules, error)
	Screen() (*screen.Screen, error)
	// Open returns a guard that waits for Achromat no longer than patience, and that closes without waiting.
	Open(patience time.Duration) (*guard.Guard, io.Closer, error)
}

// A Hook decides one call.
type Hook struct {
	Process Process
	Timeout time.Duration
	Observe bool // decide, and stop nothing
	DryRun  bool // print what would leave, and send nothing

	In       io.Reader
	Out      io.Writer
	Messages io.Writer // for the model
}

// A stopped is the message for a call that the guard has decided against.
type stopped string

func (s stopped) Error() string { return string(s) }

// Run decides the call, and returns the exit code.
func (h *Hook) Run(ctx context.Context) int {
	err := h.decideInTime(ctx)
	switch message, isDecided := errors.AsType[stopped](err); {
	case err == nil:
		return 0
	case h.Observe:
		fmt.Fprintf(h.Messages, "sidesign's hook failed, and stops nothing because of --observe: %v\n", err)
		return 0
	case isDecided:
		fmt.Fprintln(h.Messages, message)
	default:
		fmt.Fprintf(h.Messages, "This tool call has not run, because sidesign's hook failed: %v\n"+
			"Do not work around it. Tell the user.\n", err)
	}
	return exitBlock
}

// decideInTime returns by the timeout, whatever hangs, since a host runs the call after its own.
func (h *Hook) decideInTime(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, h.Timeout, fmt.Errorf("there was no decision within %s", h.Timeout))
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- h.decide(ctx) }()
	select {
	case err = <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err = <-done:
	case <-time.After(auditGrace):
	}
	if errors.As(err, new(stopped)) {
		return err
	}
	return context.Cause(ctx)
}

func (h *Hook) decide(ctx context.Context) error {
	input, inputErr := hosts.Host("").Read(h.In)
	loaded, err := h.Process.Load()
	if err := errors.Join(inputErr, err); err != nil {
		return err
	}
	choice := loaded.For(input.Call)
	switch {
	case h.DryRun:
		return h.preview(choice)
	case choice == nil:
		return nil
	}
	// Achromat's silence must become a decision while there is still time to give one.
	g, process, err := h.Process.Open(h.Timeout * 7 / 8)
	if err != nil {
		return err
	}
	closeProcess := sync.OnceFunc(func() { _ = process.Close() })
	defer closeProcess()
	context.AfterFunc(ctx, closeProcess) // It cuts an audited calibration, which is then recorded as interrupted.
	switch d, mayRun := g.Decide(ctx, choice); {
	case mayRun || h.Observe:
		return nil
	case ctx.Err() != nil && d.Answer != guard.Block:
		return context.Cause(ctx)
	default:
		return stopped(d.Message)
	}
}

func (h *Hook) preview(choice *rules.Choice) error {
	if choice == nil {
		fmt.Fprintln(h.Out, "No rule fits. The call would run, and nothing of it would leave.")
		return nil
	}
	s, err := h.Process.Screen()
	if err == nil {
		fmt.Fprintln(h.Out, choice.Preview(s))
	}
	return err
}
