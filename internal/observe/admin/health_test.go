package admin

import (
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/observe/traffic"
)

func TestHealthRecoversOnlyOnEvidence(t *testing.T) {
	t.Parallel()
	now := time.Now()
	contact := func(route string, fault traffic.Failure, minutesAgo time.Duration) traffic.Contact {
		return traffic.Contact{Route: route, Fault: fault, At: now.Add(-minutesAgo * time.Minute)}
	}
	good := contact("recall", traffic.NoFailure, 0)
	beforeConfirmation := contact("recall", traffic.Unreachable, 1)
	beforeConfirmation.KeyInDoubt = true
	limitEnded, limitLasts := contact("recall", traffic.Limited, 2), contact("next", traffic.Limited, 60)
	limitEnded.Until, limitLasts.Until = now.Add(-time.Minute), now.Add(time.Hour)
	confirmed := chain.KeyStatus{State: chain.Confirmed}
	unchecked := chain.KeyStatus{State: chain.Unconfirmed, Cause: "HTTP 502"}

	for name, c := range map[string]struct {
		key      chain.KeyStatus
		contacts []traffic.Contact
		want     Level
	}{
		"a fault, and nothing since":        {confirmed, []traffic.Contact{contact("recall", traffic.TimedOut, 60)}, Failing},
		"a fault after an answer":           {confirmed, []traffic.Contact{contact("me", traffic.NoFailure, 2), contact("recall", traffic.BrokeOff, 1)}, Failing},
		"a fault, then a key check":         {confirmed, []traffic.Contact{beforeConfirmation}, OK},
		"unreachable, then any answer":      {confirmed, []traffic.Contact{contact("calibrate", traffic.Unreachable, 1), good}, OK},
		"one route has just failed":         {confirmed, []traffic.Contact{contact("calibrate", traffic.ServerError, 1), good}, Warning},
		"one route failed long ago":         {confirmed, []traffic.Contact{contact("calibrate", traffic.ServerError, 6), good}, OK},
		"a failed key check":                {unchecked, nil, Failing},
		"a failed key check, and an answer": {unchecked, []traffic.Contact{good}, Warning},
		"a revoked key, and an answer":      {chain.KeyStatus{State: chain.Revoked}, []traffic.Contact{good}, Failing},
		"a limit that has ended":            {confirmed, []traffic.Contact{limitEnded}, OK},
		"a limit that lasts, and an answer": {confirmed, []traffic.Contact{limitLasts, good}, Warning},
		"no key needed yet":                 {chain.KeyStatus{State: chain.Absent}, nil, Unknown},
	} {
		svc := Service{Title: "Parrot", KeyReport: chain.KeyReport{KeyStatus: c.key}}
		if got := svc.health(c.contacts, nil, now); got.Level != c.want {
			t.Errorf("%s: want %s, got %+v", name, c.want, got)
		}
	}
}
