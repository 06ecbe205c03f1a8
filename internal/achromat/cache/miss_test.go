package cache_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"sidesign/internal/achromat"
	"sidesign/internal/achromat/quota/fleettest"
	"sidesign/signer"
)

func TestAMissIsReusedUntilItsTaskIsPaired(t *testing.T) {
	t.Parallel()
	fleettest.OnBothStores(t, fleettest.Settings{MissTTL: time.Minute}, func(t *testing.T, r *fleettest.Rig) {
		cost := func(body string, want int64) {
			t.Helper()
			r.Reply(http.StatusOK, body)
			before := r.Calls.Load()
			r.Recalls("", 3)
			if got := r.Calls.Load() - before; got != want {
				t.Errorf("three recalls made %d calls, want %d", got, want)
			}
		}
		calibrate := func(paired string) {
			r.Reply(http.StatusOK, `{"pairing":{"paired":`+paired+`}}`)
			r.Next().Send(t.Context(), "", achromat.Calibrate, fleettest.Task(0))
		}
		cost(fleettest.Hit, 3)
		cost(fleettest.Exhausted, 3)
		cost(fleettest.Miss, 1)
		calibrate("false")
		cost(fleettest.Miss, 0)
		calibrate("true")
		cost(fleettest.Miss, 3)
		r.Advance(5 * time.Second)
		cost(fleettest.Miss, 1)
		r.Advance(time.Minute)
		cost(fleettest.Miss, 1)
		r.Reply(http.StatusBadGateway, `{"message":"a gateway has lost the reply"}`)
		r.Next().Send(t.Context(), "", achromat.Calibrate, fleettest.Task(0))
		cost(fleettest.Miss, 3)
		if r.Valkey != nil && len(r.Inspect().Keys(t.Context(), "sidesign:recall:*").Val()) > 0 {
			t.Error("a miss is where a released replica looks for a hit")
		}
	})
}

// An agentKey does not give out its secret, and fails if it has an error.
type agentKey struct {
	signer.Signer
	err error
}

func (k agentKey) SignMessage(ctx context.Context, message []byte) ([]byte, error) {
	if k.err != nil {
		return nil, k.err
	}
	return k.Signer.SignMessage(ctx, message)
}

func TestAKeyThatKeepsItsSecretSharesWhatItCanSign(t *testing.T) {
	t.Parallel()
	for calls, err := range map[int]error{1: nil, 2: errors.New("away")} {
		wrap := func(k *signer.Key) signer.Signer { return agentKey{k, err} }
		r := fleettest.OnValkey(t, fleettest.Settings{TTL: time.Minute, Wrap: wrap}, 2)
		r.Recalls("", 4)
		r.WantCalls(calls)
	}
}

func TestAFollowerOfAHungRecallWaitsOutOneTimeout(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for seconds, which -short leaves out")
	}
	t.Parallel()
	r := fleettest.InMemory(t, fleettest.Settings{TTL: time.Minute, Timeout: 2 * time.Second})
	lead(t.Context(), r, "")
	if got := <-follow(t.Context(), r, ""); got.Status != http.StatusGatewayTimeout {
		t.Errorf("got %v", got)
	}
	r.WantCalls(1)
}
