package achromat

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"sidesign/internal/chain"
	"sidesign/signer"
)

// A remoteKey is a key that can be out of reach.
type remoteKey struct {
	*signer.Key
	away atomic.Bool
}

func (k *remoteKey) SignMessage(ctx context.Context, message []byte) ([]byte, error) {
	if k.away.Load() {
		return nil, errors.New("the key is away")
	}
	return k.Key.SignMessage(ctx, message)
}

func TestASignerThatFailsSendsNothingAndTheRequestCanBeRetried(t *testing.T) {
	r, key := newRig(t, nil), &remoteKey{Key: signer.GenerateKey()}
	r.waiting()
	next := r.start(t.Context(), key)
	r.current.Swap(next).stop()
	r.waiting()

	key.away.Store(true)
	before := r.count(pathMe)
	refusal := chain.ErrorFrom(r.request(), http.MethodPost)
	if refusal.Code != "SIDESIGN_NOT_READY" || !refusal.Retryable || !strings.Contains(refusal.Message, "the key is away") || r.count(pathMe) != before {
		t.Errorf("got %+v, and %d requests were sent", refusal, r.count(pathMe)-before)
	}
	key.away.Store(false)
	if err := r.request(); err != nil {
		t.Error(err)
	}
}
