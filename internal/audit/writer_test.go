package audit

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"sidesign/internal/chain"
	"sidesign/signer"
)

// A flakyKey signs unless it is broken, like one in an ssh-agent that has been locked.
type flakyKey struct {
	signer.Signer
	broken atomic.Bool
}

func (k *flakyKey) SignMessage(ctx context.Context, message []byte) ([]byte, error) {
	if k.broken.Load() {
		return nil, errors.New("the agent is locked")
	}
	return k.Signer.SignMessage(ctx, message)
}

func startLog(t *testing.T) (l *Log, key *flakyKey, path string) {
	path, key = filepath.Join(t.TempDir(), "audit"), &flakyKey{Signer: signer.GenerateKey()}
	l = must(Open(path, false))
	l.Start(Options{Key: func() signer.Signer { return key }, Log: zap.NewNop()})
	return l, key, path
}

// A judge allows every calibration, after it has run.
type judge func()

func (j judge) Handle(_ context.Context, req *chain.Request) (*chain.Reply, error) {
	j()
	req.Outcome.Verdict = "ALLOW"
	reply := &chain.Reply{Response: &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody}}
	reply.SetContent([]byte(`{"verdict":"ALLOW"}`))
	return reply, nil
}

func TestASignerThatFailsStopsCalibrationsAndLosesNoVerdict(t *testing.T) {
	t.Parallel()
	l, key, path := startLog(t)
	sent := 0
	calibrate := func(body string) *chain.Error {
		req := &chain.Request{
			Service: &chain.Service{}, Route: chain.Route{Kind: "calibrate", Carries: chain.CallToJudge}, Method: http.MethodPost, URL: &url.URL{}, Body: []byte(body),
		}
		_, err := l.CalibrationStep().Handle(t.Context(), req, judge(func() { sent++; key.broken.Store(true) }))
		if err == nil {
			t.Fatalf("the verdict on %q was given unrecorded", body)
		}
		return chain.ErrorFrom(err, req.Method)
	}

	if err := calibrate("first"); err.Status != http.StatusBadGateway || err.Retryable || !err.Local {
		t.Errorf("a failure after sending: %+v", err)
	}
	if err := calibrate("second"); err.Status != http.StatusServiceUnavailable || sent != 1 {
		t.Errorf("a failure before sending: %+v, with %d sent", err, sent)
	}
	if status := l.Status(); status.Writable || !strings.Contains(status.Cause, "the agent is locked") {
		t.Errorf("status %+v", status)
	}

	key.broken.Store(false)
	if err := l.Close(); err != nil {
		t.Error(err)
	}
	text := read(path)
	if report, bad := verify(t, text, ""); bad != 0 || report.Records != 3 || !strings.Contains(text, `"verdict":"ALLOW"`) || strings.Contains(text, "second") {
		t.Errorf("bad line %d in %s", bad, text)
	}
}

// A heldSink fails until it is released, and then keeps the records unsigned.
type heldSink struct {
	released atomic.Bool

	mu      sync.Mutex
	records []record
}

func (s *heldSink) written() []record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.records
}

func (s *heldSink) append(b batch) (bool, error) {
	if !s.released.Load() {
		return false, errors.New("no space left")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = append(s.records, b.records...)
	return true, nil
}

func TestAFullQueueCountsWhatItDropsAndKeepsAVerdict(t *testing.T) {
	t.Parallel()
	var s heldSink
	w := startWriter(&s, func() signer.Signer { return nil }, zap.NewNop())
	for range maxQueued + 5 {
		w.add(record{Event: eventOutcome})
	}
	w.add(record{Event: eventOutcome, Verdict: "BLOCK", Reply: copyOf([]byte("{}"))})
	if status := w.status(); status.Queued != maxQueued+1 || status.Lost != 5 {
		t.Errorf("status %+v", status)
	}

	s.released.Store(true)
	if err := w.close(); err != nil {
		t.Error(err)
	}
	var lost uint64
	records := s.written()
	for _, r := range records {
		lost += r.Lost
	}
	if last := records[len(records)-1]; len(records) != maxQueued+2 || lost != 5 || last.Verdict != "BLOCK" {
		t.Errorf("%d records tell of %d lost, and end in %+v", len(records), lost, last)
	}
}

// A slowSink takes a second for each batch.
type slowSink struct{ heldSink }

func (s *slowSink) append(b batch) (bool, error) {
	time.Sleep(time.Second)
	return s.heldSink.append(b)
}

func TestAStopAccountsForWhatItCannotWrite(t *testing.T) {
	for _, works := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			var s slowSink
			s.released.Store(works)
			core, logs := observer.New(zap.ErrorLevel)
			w := startWriter(&s, func() signer.Signer { return nil }, zap.New(core))
			for range 1000 {
				w.add(record{Event: eventOutcome})
			}
			w.add(record{Event: eventOutcome, Verdict: "BLOCK", Reply: copyOf([]byte("{}"))})
			if err := w.close(); err == nil || logs.FilterField(zap.String("verdict", "BLOCK")).Len() != 1 {
				t.Errorf("got %v, and the log %v", err, logs.All())
			}
			time.Sleep(time.Minute)
			var accounted uint64
			for _, r := range s.written() {
				accounted += max(r.Lost, 1)
			}
			if works && accounted != 1001 {
				t.Errorf("the file accounts for %d records", accounted)
			}
		})
	}
}

func TestAnAgentThatHangsUpCannotCancelWhatIsOnRecordAsSent(t *testing.T) {
	t.Parallel()
	l, _, _ := startLog(t)
	agent, hangUp := context.WithCancel(t.Context())
	req := &chain.Request{Service: &chain.Service{}, Route: chain.Route{Kind: "calibrate", Carries: chain.CallToJudge}, URL: &url.URL{}}
	_, err := l.CalibrationStep().Handle(agent, req, chain.HandlerFunc(func(ctx context.Context, req *chain.Request) (*chain.Reply, error) {
		hangUp()
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(50 * time.Millisecond):
			return judge(func() {}).Handle(ctx, req)
		}
	}))
	if err = errors.Join(err, l.Close()); err != nil {
		t.Error(err)
	}
}
