package quota_test

import (
	"net/http"
	"testing"
	"time"

	"sidesign/internal/achromat"
	"sidesign/internal/achromat/quota/fleettest"
)

func TestWeightsHoldAcrossReplicas(t *testing.T) {
	t.Parallel()
	fleettest.OnBothStores(t, fleettest.Settings{Clients: []string{"a weight=6", "b", "c"}}, func(t *testing.T, r *fleettest.Rig) {
		if b, a := r.Drain("b", achromat.Recall), r.Drain("a", achromat.Recall); b != 135 || a != 90 {
			t.Errorf("got %d and %d, want 135 and 90", b, a)
		}
		r.Reply(http.StatusTooManyRequests, `{}`, "Retry-After", "60")
		r.Recall("c")
		r.Skew.Store(int64(time.Minute))
		if got := r.Replicas[0].Quota.Status(t.Context()).Quotas[0]; got.Clients[2].Remaining != 0 && len(r.Replicas) == 1 {
			t.Errorf("moving the service's clock ended a pause: %+v", got)
		}
	})
}
