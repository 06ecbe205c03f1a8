package valkey

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestAnUnusableURLIsNotQuoted(t *testing.T) {
	t.Parallel()
	for _, url := range []string{"redis://:planted%zz@127.0.0.1", "redis://127.0.0.1/planted", "redis://127.0.0.1?planted=1"} {
		_, err := ParseURL(url)
		if err == nil || strings.Contains(err.Error(), "planted") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestValkeysSchemesAreRead(t *testing.T) {
	t.Parallel()
	address, err := ParseURL("valkeys://host/1?dial_timeout=1s")
	if err != nil || address.options.TLSConfig == nil || address.options.DB != 1 || address.options.DialTimeout != time.Second {
		t.Errorf("got %+v, %v", address, err)
	}
}

func TestANilStoreIsNeverUsed(t *testing.T) {
	t.Parallel()
	var s *Store
	req, op := new(time.Duration), func(context.Context, redis.Cmdable) error {
		t.Error("an operation ran")
		return nil
	}
	s.Try(req, op)
	if s.Probe(t.Context(), op) || s.Up() || s.Usable(req) || s.Close() != nil {
		t.Error("a nil store seems to work, or fails to close")
	}
}

func TestAFailedStoreIsLeftAloneUntilAProbeSucceeds(t *testing.T) {
	t.Parallel()
	core, logs := observer.New(zap.InfoLevel)
	address, err := ParseURL("unix://" + t.TempDir() + "/none")
	if err != nil {
		t.Fatal(err)
	}
	s := Open(address, zap.New(core))
	defer s.Close()
	var runs atomic.Int32
	succeed := func(context.Context, redis.Cmdable) error { runs.Add(1); return nil }
	fail := func(context.Context, redis.Cmdable) error {
		return errors.New("ERR unknown command 'AUTH', with args beginning with: 'planted'")
	}

	ended, end := context.WithCancel(t.Context())
	end()
	if s.Probe(ended, fail) || !s.Up() {
		t.Error("a probe that was given up counted as a success, or as the store's failure")
	}
	s.Try(patient(), fail)
	s.Probe(t.Context(), fail)
	s.Try(patient(), succeed)
	if runs.Load() != 0 {
		t.Error("a request used a store that is down")
	}
	s.Probe(t.Context(), succeed)
	if !s.Try(patient(), succeed) || runs.Load() != 2 {
		t.Errorf("%d operations ran, want the probe's and then the request's", runs.Load())
	}
	if log := fmt.Sprint(logs.All()); logs.Len() != 2 || strings.Contains(log, "planted") {
		t.Errorf("want one failure and one recovery, with no password; the log is %s", log)
	}
}

// patient returns a request whose allowance outlasts any pause of a busy machine.
func patient() *time.Duration { return new(-time.Minute) }

func TestARequestWithNoAllowanceLeftStartsItsWriteButDoesNotWait(t *testing.T) {
	t.Parallel()
	address, err := ParseURL("unix://" + t.TempDir() + "/none")
	if err != nil {
		t.Fatal(err)
	}
	s := Open(address, zap.NewNop())
	defer s.Close()
	answer := make(chan struct{})
	if s.Try(new(Allowance), func(context.Context, redis.Cmdable) error { <-answer; return nil }) {
		t.Error("an operation that has not ended was reported as a success")
	}
	select {
	case answer <- struct{}{}:
	case <-time.After(time.Minute):
		t.Error("the operation was never started")
	}
}
