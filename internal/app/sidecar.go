package app

import (
	"io"
	"time"

	"sidesign/internal/guard"
	"sidesign/internal/guard/sidecar"
	"sidesign/internal/screen"
)

// sidecarHeadStart is how much longer than its sidecar a wrapper waits, so that it hears of an outage. A relay has one of its own.
const sidecarHeadStart = 20 * time.Second

// OpenGuard returns what decides the calls of a hook or a wrapper, and what to close after use.
// IsCentral says that it has no rules of its own, and then there must be a sidecar.
func OpenGuard(s Settings, isCentral bool) (guard.Decider, io.Closer, error) {
	if !s.UsesSidecar {
		a, err := Open(s)
		if err != nil {
			return nil, nil, err
		}
		return a.Guard, a, nil
	}
	timeout := s.UpstreamTimeout
	if !s.MakesOneCall { // A hook has its host's limit to keep.
		timeout += sidecarHeadStart
	}
	client, opts := sidecar.NewClient(s.Signer, timeout), s.guardOptions()
	opts.Screen, opts.Judge = new(screen.Screen), client
	if isCentral {
		return sidecar.Central{Client: client, Journal: opts.Journal, Screen: opts.Screen, Log: s.Log}, io.NopCloser(nil), nil
	}
	return guard.New(opts), io.NopCloser(nil), nil
}
