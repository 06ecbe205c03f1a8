// Package hook decides the one tool call that a coding agent hands to its pre-tool hook. It fails closed.
package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"sidesign/internal/guard"
	"sidesign/internal/guard/hosts"
	"sidesign/internal/guard/rules"
	"sidesign/internal/guard/sidecar"
	"sidesign/internal/screen"
)

// auditGrace is how long a hook that has run out of time may take to write its audit record.
const auditGrace = 2 * time.Second

// A Process is the rest of the program. A hook asks for each part only when it needs that, since most calls fit no rule.
type Process interface {
	// Rules reads the rules, and nothing else. If the hook has none of its own, areCentral says that a sidecar's decide.
	Rules() (own rules.Rules, areCentral bool, err error)
	Screen() (*screen.Screen, error)
	// Local returns a guard for a case that its rule decides. It has no key.
	Local() (guard.Decider, error)
	// Open returns a guard that waits for Achromat no longer than patience, and that closes without waiting.
	Open(patience time.Duration) (guard.Decider, io.Closer, error)
}

// A Hook decides one call.
type Hook struct {
	Process Process
	Host    hosts.Host
	Timeout time.Duration
	Observe bool // decide, and stop nothing
	DryRun  bool // print what would leave, and send nothing

	In       io.Reader
	Out      io.Writer
	Messages io.Writer // for the model

	ruleObserves atomic.Bool // the call's rule stops nothing, so neither may a failure
}

// A stopped is a call that the guard has decided against.
type stopped struct{ guard.Decision }

func (s stopped) Error() string { return s.Message }

// Run decides the call, and returns the exit code.
func (h *Hook) Run(ctx context.Context) int {
	err := h.decideInTime(ctx)
	switch d, isDecided := errors.AsType[stopped](err); {
	case err == nil:
		return 0
	case h.Observe:
		fmt.Fprintf(h.Messages, "sidesign's hook failed, and stops nothing because of --observe: %v\n", err)
		return 0
	case h.ruleObserves.Load():
		fmt.Fprintf(h.Messages, "sidesign's hook failed, and stops nothing because the rule only observes: %v\n", err)
		return 0
	case isDecided && d.Prompt != "":
		return h.Host.Ask(h.Out, d.Prompt)
	case isDecided:
		return h.Host.Stop(h.Out, h.Messages, d.Message)
	}
	return h.Host.Stop(h.Out, h.Messages,
		fmt.Sprintf("This tool call has not run, because sidesign's hook failed: %v\nDo not work around it. Tell the user.", err))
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
	input, inputErr := h.Host.Read(h.In)
	loaded, areCentral, err := h.Process.Rules()
	if err := errors.Join(inputErr, err); err != nil {
		return err
	}
	var c *guard.Case
	switch {
	case h.DryRun && areCentral:
		_, err := fmt.Fprintln(h.Out, "The hook has no rules of its own. The call would go to the sidecar, whose rules decide what leaves.")
		return err
	case h.DryRun:
		return h.preview(loaded.For(input.Call))
	case areCentral:
		c = sidecar.CaseOf(input.Call)
	default:
		c = guard.CaseOf(loaded, input.Call)
	}
	if c == nil {
		return nil
	}
	c.Directory, c.CanAsk, c.Observe = input.Directory, input.CanAsk, h.Observe
	h.ruleObserves.Store(c.OnlyObserves())
	switch d, err := h.consult(ctx, c); {
	case err != nil:
		return err
	case ctx.Err() != nil && d.Answer != guard.Block:
		return context.Cause(ctx)
	case d.Answer != guard.Allow && !c.OnlyObserves():
		return stopped{d}
	}
	return nil
}

// consult puts a case to as little of a guard as it needs.
func (h *Hook) consult(ctx context.Context, c *guard.Case) (guard.Decision, error) {
	if c.IsLocal() {
		g, err := h.Process.Local()
		if err != nil {
			return guard.Decision{}, err
		}
		return g.Decide(ctx, c), nil
	}
	// Achromat's silence must become a decision while there is still time to give one.
	g, process, err := h.Process.Open(h.Timeout * 7 / 8)
	if err != nil {
		return guard.Decision{}, err
	}
	closeProcess := sync.OnceFunc(func() { _ = process.Close() })
	defer closeProcess()
	context.AfterFunc(ctx, closeProcess) // It cuts an audited calibration, which is then recorded as interrupted.
	return g.Decide(ctx, c), nil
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
