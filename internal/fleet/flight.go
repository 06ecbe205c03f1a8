package fleet

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"sidesign/internal/service"
	"sidesign/internal/upstream"
	"sidesign/signer"
)

// A flight is one recall that identical ones wait for. Its leader sets the
// fields before it lands.
type flight struct {
	landed chan struct{}

	entry   *entry   // nil unless there is a 200 to share
	refused bool     // the leader's share was spent, which says nothing about a follower's
	waited  patience // how long the store held the flight up
}

// recallShared answers a recall from the cache, from an identical recall in
// flight, or else from the service.
func (f *Fleet) recallShared(req *http.Request, identity *signer.Key, key digest, wait *patience) (*http.Response, error) {
	for {
		e, fl, leads := f.cache.join(key)
		if e != nil {
			return f.reuse(e), nil
		}
		if leads {
			return f.lead(req, identity, key, fl, wait)
		}
		select {
		case <-fl.landed:
		case <-req.Context().Done():
			return nil, service.Unreachable("the request was given up while it waited for an identical recall")
		}
		*wait -= fl.waited
		if fl.entry != nil {
			return f.reuse(fl.entry), nil
		}
		// After a refusal another of the followers leads. After a failure each goes
		// alone, or a slow one would be waited out once for every follower in turn.
		if !fl.refused {
			resp, _, err := f.ask(req, identity, key, wait)
			return resp, err
		}
	}
}

func (f *Fleet) lead(req *http.Request, identity *signer.Key, key digest, fl *flight, wait *patience) (resp *http.Response, err error) {
	before := *wait
	defer func() {
		fl.waited = before - *wait
		f.cache.land(key, fl)
	}()
	if fl.entry = f.cache.fetch(identity, key, wait); fl.entry != nil {
		return f.reuse(fl.entry), nil
	}
	resp, fl.entry, err = f.ask(req, identity, key, wait)
	fl.refused = err != nil && service.ErrorFrom(err, req.Method).Status == http.StatusTooManyRequests
	return resp, err
}

// ask gets a recall's reply from the service, and keeps it if it is a hit. The
// entry is nil unless the reply is a 200 that others can be given.
//
// It goes on when the caller hangs up: others may be waiting, and the quota is
// spent either way. It does so on the caller's goroutine, so that the request
// still counts as in flight and its log line tells what became of it.
func (f *Fleet) ask(req *http.Request, identity *signer.Key, key digest, wait *patience) (*http.Response, *entry, error) {
	f.cache.misses.Add(1)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(req.Context()), f.opts.Timeout)
	// The caller may still be reading a long reply after this has returned.
	defer func() { context.AfterFunc(req.Context(), cancel) }()

	resp, err := f.forward(req.WithContext(ctx), identity.PublicKey(), recall, wait)
	if err != nil || resp.StatusCode != http.StatusOK {
		return resp, nil, err
	}
	if err := upstream.Buffer(resp); err != nil {
		if ctx.Err() != nil {
			return nil, nil, service.Timeout(req.Method, "Achromat did not finish its reply in time")
		}
		return nil, nil, service.Interrupted(req.Method, "Achromat's reply broke off: "+err.Error())
	}
	content := upstream.Content(resp)
	f.countExhausted(content)

	// A key that changed meanwhile may be the one that signed, and a pending
	// lesson is for its own key's eyes only.
	reply, ok := parseRecallReply(content)
	if !ok || f.opts.Identity().PublicKey() != identity.PublicKey() {
		return resp, nil, nil
	}
	now := f.opts.Now()
	e := &entry{key: key, stored: now, expires: now.Add(f.cache.ttl), content: content}
	if reply.Match {
		f.cache.keep(identity, e, wait)
	}
	return resp, e, nil
}

func (f *Fleet) reuse(e *entry) *http.Response {
	f.cache.hits.Add(1)
	resp := service.OldReply("cache", e.content)
	resp.Header.Set("Age", strconv.Itoa(int(max(f.opts.Now().Sub(e.stored), 0)/time.Second)))
	return resp
}
