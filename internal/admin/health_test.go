package admin

import (
	"testing"
	"time"

	"sidesign/internal/record"
	"sidesign/internal/service"
)

func TestHealthRecoversOnlyOnEvidence(t *testing.T) {
	t.Parallel()
	now := time.Now()
	contact := func(route string, fault record.Fault, minutesAgo time.Duration) record.Contact {
		return record.Contact{Route: route, Fault: fault, At: now.Add(-minutesAgo * time.Minute)}
	}
	good := contact("recall", record.NoFault, 0)
	beforeConfirmation := contact("recall", record.Unreachable, 1)
	beforeConfirmation.KeyInDoubt = true
	confirmed := service.KeyStatus{State: service.Confirmed}
	unchecked := service.KeyStatus{State: service.Unconfirmed, Cause: "HTTP 502"}

	for name, c := range map[string]struct {
		key      service.KeyStatus
		contacts []record.Contact
		want     Level
	}{
		"a fault, and nothing since":        {confirmed, []record.Contact{contact("recall", record.TimedOut, 60)}, Failing},
		"a fault after an answer":           {confirmed, []record.Contact{contact("me", record.NoFault, 2), contact("recall", record.BrokeOff, 1)}, Failing},
		"a fault, then a key check":         {confirmed, []record.Contact{beforeConfirmation}, OK},
		"unreachable, then any answer":      {confirmed, []record.Contact{contact("calibrate", record.Unreachable, 1), good}, OK},
		"one route has just failed":         {confirmed, []record.Contact{contact("calibrate", record.ServerError, 1), good}, Warning},
		"one route failed long ago":         {confirmed, []record.Contact{contact("calibrate", record.ServerError, 6), good}, OK},
		"a failed key check":                {unchecked, nil, Failing},
		"a failed key check, and an answer": {unchecked, []record.Contact{good}, Warning},
		"a revoked key, and an answer":      {service.KeyStatus{State: service.Revoked}, []record.Contact{good}, Failing},
		"no key needed yet":                 {service.KeyStatus{State: service.Absent}, nil, Unknown},
	} {
		svc := Service{Title: "Parrot", Status: service.Status{KeyStatus: c.key}}
		if got := svc.health(c.contacts, nil, now); got.Level != c.want {
			t.Errorf("%s: want %s, got %+v", name, c.want, got)
		}
	}
}
