package fleettest

import (
	"net/http"
	"testing"
	"time"
)

// WantSpent checks what every replica reports as spent of this hour's recalls.
func (r *Rig) WantSpent(want int) {
	r.t.Helper()
	for i, replica := range r.Replicas {
		if got := replica.Quota.Status(r.t.Context()).Quotas[0].Spent; got != want {
			r.t.Errorf("replica %d counts %d recalls, want %d", i, got, want)
		}
	}
}

// WantCalls checks how many requests have reached the service.
func (r *Rig) WantCalls(want int) {
	r.t.Helper()
	if got := int(r.Calls.Load()); got != want {
		r.t.Errorf("the service got %d requests, want %d", got, want)
	}
}

// WantReused checks that got is body from the cache, at the given age.
func WantReused(t *testing.T, got Outcome, body, age string) {
	t.Helper()
	if got.Status != http.StatusOK || got.Source() != "cache" || got.Body != body || got.Header.Get("Age") != age {
		t.Errorf("got %v, want %s from the cache at age %s", got, body, age)
	}
}

// AwaitCalls waits until n requests have reached the service.
func (r *Rig) AwaitCalls(n int) {
	r.t.Helper()
	Await(r.t, "requests to reach the service", func() bool { return int(r.Calls.Load()) >= n })
}

// AwaitSharing waits until every replica uses the store.
func (r *Rig) AwaitSharing() {
	r.t.Helper()
	for _, replica := range r.Replicas {
		Await(r.t, "the store", func() bool { return replica.Quota.Status(r.t.Context()).Store == "shared" })
	}
}

// Await waits until done returns true.
func Await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}
