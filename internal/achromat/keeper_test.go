package achromat

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/signer"
)

// until waits for what is known about the identity in use to satisfy done. It lets no wait pass.
func (r *rig) until(what string, done func(*snapshot) bool) {
	r.t.Helper()
	for giveUp := time.After(time.Minute); ; {
		v := r.current.Load().snapshot()
		if done(v) {
			return
		}
		select {
		case <-v.outdated:
		case <-giveUp:
			r.t.Fatalf("gave up waiting for %s; the status is %+v", what, r.Status())
		}
	}
}

func isConfirmed(v *snapshot) bool { return v.State == chain.Confirmed }

// A fickleKey signs unless it is away.
type fickleKey struct {
	signer.Signer
	away atomic.Bool
}

func (k *fickleKey) SignMessage(ctx context.Context, message []byte) ([]byte, error) {
	if k.away.Load() {
		return nil, errors.New("the token is unplugged")
	}
	return k.Signer.SignMessage(ctx, message)
}

func TestTheStatusNamesAFailingSignerAndRecoversWithNoRequest(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.until("the first key", isConfirmed)
	key := &fickleKey{Signer: signer.GenerateKey()}
	r.Use(t.Context(), key)
	r.until("the second key", func(*snapshot) bool { return r.Key() == key })

	key.away.Store(true)
	checks := r.count(pathMe)
	if p := chain.ErrorFrom(r.request(), http.MethodGet); p.Status != http.StatusServiceUnavailable || r.count(pathMe) != checks {
		t.Errorf("got %+v, and %d requests were sent", p, r.count(pathMe)-checks)
	}
	if status := r.Status(); !strings.Contains(status.Cause, "unplugged") {
		t.Errorf("while the signer is away, the status is %+v", status)
	}

	retry := <-r.waits
	key.away.Store(false)
	r.pass(retry)
	r.until("a new check", func(v *snapshot) bool { return v.failures == 0 })
	if status := r.Status(); status.State != chain.Confirmed || status.Cause != "" {
		t.Errorf("with the signer back, the status is %+v", status)
	}
}
