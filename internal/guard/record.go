package guard

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/guard/journal"
	"sidesign/internal/guard/mask"
)

const (
	// pauseFor is how long no check is sent after a failure that names no time of its own.
	pauseFor = 30 * time.Second

	// A failure that comes sooner than this costs little to meet again, so it pauses only as the third in a row.
	slowFailure = 5 * time.Second
)

// A finding is what the guard has learned of a call, before its rule says what comes of that.
type finding struct {
	Decision
	call        mask.Masked // without arguments if they could not be masked
	key         string
	isSent      bool
	pausedUntil time.Time
}

// recent returns what other processes have written that bears on a call.
func (g *Guard) recent(key string) journal.Recent {
	if g.journal == nil {
		return journal.Recent{}
	}
	recent, err := g.journal.Recent(g.service, key, time.Now())
	if err != nil {
		g.log.Warn("cannot read the journal", zap.Error(err))
	}
	return recent
}

// paused returns the decision on a call that is not sent, because of an earlier one's failure.
func paused(failure journal.Entry) Decision {
	return Outage(failure.Code, "An earlier check has failed, so this one was not sent. "+failure.Why, time.Until(failure.PausedUntil))
}

// pauseAfter returns how long to leave the service alone after a check that took some time, and followed some failures.
func pauseAfter(ctx context.Context, d Decision, took time.Duration, failures int) time.Duration {
	wait := min(time.Duration(d.RetryAfter)*time.Second, journal.Span)
	switch {
	case d.Answer != Unavailable || errors.Is(ctx.Err(), context.Canceled):
		return 0
	case took >= slowFailure || d.Code == "SIDESIGN_UPSTREAM_TIMEOUT" || failures >= 2 && wait == 0:
		return max(wait, pauseFor)
	}
	return wait
}

// record writes a call's line in the journal.
func (g *Guard) record(c *Case, found finding, d Decision) {
	if g.journal == nil {
		return
	}
	safe := func(text string) string { return cut(g.screen.Mask(text)) }
	err := g.journal.Append(journal.Entry{
		Time: time.Now().UTC().Truncate(time.Millisecond), Host: c.Host, Directory: safe(c.Directory),
		Tool: safe(c.Tool), Rule: c.Where(), Action: string(c.Action), Call: found.call.Arguments,
		Decision: string(found.Answer), Code: safe(found.Code), Why: safe(found.why),
		Enforced: d.Answer == found.Answer && !c.OnlyObserves(), Asked: d.Prompt != "",
		Service: g.service, Key: found.key, Sent: found.isSent, Repeated: found.Repeated,
		Directive: safe(found.Directive), ReceiptID: cut(found.ReceiptID), PausedUntil: found.pausedUntil,
	})
	if err != nil {
		g.log.Warn("cannot write the journal", zap.Error(err))
	}
}
