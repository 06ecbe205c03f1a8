package inbound

import (
	"context"
	"sync/atomic"
)

// largeReplies is the budget of replies in memory, with a way to wait for it.
type largeReplies struct {
	budget
	freed atomic.Pointer[chan struct{}] // closed and replaced each time that one is let go
}

func newLargeReplies() *largeReplies {
	l := &largeReplies{budget: budget{limit: maxLargeReplies}}
	l.freed.Store(new(make(chan struct{})))
	return l
}

// A replyGate is one request's [service.ReplyGate].
type replyGate struct {
	replies *largeReplies
	account *account
	request context.Context // ends when the agent has its reply, or has gone
	entered atomic.Bool
}

func (g *replyGate) Enter(ctx context.Context) error {
	l, held := g.replies, &g.account.largeReplies
	for !g.entered.Load() {
		freed := *l.freed.Load()
		if l.take(held, 1) {
			g.entered.Store(true)
			context.AfterFunc(g.request, func() {
				l.give(held, 1)
				close(*l.freed.Swap(new(make(chan struct{}))))
			})
			break
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
