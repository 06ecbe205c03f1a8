package aigent

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/chain"
	"sidesign/internal/keys/state"
	"sidesign/internal/net/upstream"
)

// An office issues keys. It gives its first caller a chosen reply, and good keys after that.
type office struct {
	t      *testing.T
	server *httptest.Server
	dir    state.Dir
	asked  atomic.Int32
	ahead  time.Duration // of the service's clock over this machine's
}

const page = "\ufeff\n<!DOCTYPE html><title>Back soon</title>"

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

func newOffice(t *testing.T, status int, body string) *office {
	o := &office{t: t, dir: state.Dir(t.TempDir())}
	o.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		switch n := o.asked.Add(1); {
		case n > 1:
			_, _ = fmt.Fprintf(w, `{"key":"key-%d"}`, n)
		case status == 0:
			panic(http.ErrAbortHandler)
		default:
			w.Header().Set("Date", noon.Add(o.ahead).Format(http.TimeFormat))
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}))
	t.Cleanup(o.server.Close)
	return o
}

// fetcher is that of a new process at the given time after noon.
func (o *office) fetcher(after time.Duration) *KeyFetcher {
	origin, _ := url.Parse(o.server.URL)
	return &KeyFetcher{
		Dir: o.dir, Client: upstream.NewClient(origin, upstream.Options{Transport: &http.Transport{}, Timeout: time.Minute}), Log: zap.NewNop(),
		Now: func() time.Time { return noon.Add(after).In(time.FixedZone("", 5*3600)) },
	}
}

func (o *office) obtain(after time.Duration) (string, error) {
	key, err := o.fetcher(after).Obtain(o.t.Context())
	if err != nil {
		return "", err
	}
	return key.secret(), nil
}

func TestTheKeyIsFoundUnderEachUsualName(t *testing.T) {
	for _, reply := range []string{
		`{"key":"k","token":"other"}`, `{"token":"other","api_key":"k"}`, `{"key":{"id":1},"bearer_key":"k"}`,
		`{"key":null,"token":"k"}`, `{"access_token":"k","code":"CREATED"}`,
	} {
		o := newOffice(t, http.StatusCreated, reply)
		got, err := o.obtain(0)
		saved, _ := o.dir.Read(KeyFile)
		if got != "k" || string(saved) != "k\n" {
			t.Errorf("%s: got %q, saved %q, %v", reply, got, saved, err)
		}
	}
}

func TestNoKeyIsAskedForUntilAWaitIsOverEvenAfterARestart(t *testing.T) {
	for name, c := range map[string]struct {
		status int
		body   string
		wait   time.Duration
	}{
		"lost reply":         {0, "", 10 * time.Minute},
		"gateway's error":    {504, "<h1>Timeout</h1>", 10 * time.Minute},
		"empty success":      {200, "", 10 * time.Minute},
		"maintenance page":   {200, page, 10 * time.Minute},
		"limit in seconds":   {429, `{"code":"RATE_LIMITED","retry_after":5}`, 5 * time.Second},
		"error in seconds":   {500, `{"code":"INTERNAL_ERROR","retry_after":300}`, 5 * time.Minute},
		"internal error":     {500, `{"code":"INTERNAL_ERROR"}`, time.Minute},
		"limit":              {429, `{"code":"RATE_LIMITED","retry_after":"00:00 UTC"}`, 12 * time.Hour},
		"refusal within 200": {200, `{"code":"INVALID_REQUEST","error":"no"}`, time.Minute},
		"limit within 200":   {200, `{"code":"RATE_LIMITED","error":"spent"}`, 12 * time.Hour},
	} {
		o := newOffice(t, c.status, c.body)
		for _, after := range []time.Duration{0, 0, c.wait - time.Second} {
			if _, err := o.obtain(after); err == nil || !strings.Contains(err.Error(), noon.Add(c.wait).Format(time.RFC3339)) || o.asked.Load() != 1 {
				t.Errorf("%s, after %s: %v with %d requests", name, after, err, o.asked.Load())
			}
		}
		if got, err := o.obtain(c.wait); got != "key-2" {
			t.Errorf("%s, once the wait is over: %q, %v", name, got, err)
		}
	}
}

func TestAKeyIsSavedDuringAShutdownThoughItsRoomHasGone(t *testing.T) {
	o := newOffice(t, 200, "")
	ctx, shutDown := context.WithCancel(t.Context())
	defer shutDown()
	o.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		shutDown()
		_ = o.dir.Remove(replyFile)
		_, _ = io.WriteString(w, `{"key":"shown-once"}`)
	}))
	defer o.server.Close()
	_, err := o.fetcher(0).Obtain(ctx)
	if saved, _ := o.dir.Read(KeyFile); string(saved) != "shown-once\n" {
		t.Errorf("%q was saved: %v", saved, err)
	}
}

func TestAnAttemptThatNeverLeftCostsNoWait(t *testing.T) {
	down, up := newOffice(t, 200, ""), newOffice(t, 200, `{"key":"k"}`)
	down.server.Close()
	if _, err := down.obtain(0); err == nil {
		t.Fatal("got a key from nowhere")
	}
	up.dir = down.dir
	if got, err := up.obtain(0); got != "k" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAReplyWithNoKnownFieldIsSavedWholeAndEndsTheAsking(t *testing.T) {
	const reply = `{"data": {"secret": "shown-once"}}`
	o := newOffice(t, http.StatusOK, reply)
	for _, after := range []time.Duration{0, 72 * time.Hour} {
		if _, err := o.obtain(after); err == nil || !strings.Contains(err.Error(), o.dir.Path(replyFile)) || strings.Contains(err.Error(), "shown-once") {
			t.Errorf("got %v", err)
		}
	}
	saved, _ := o.dir.Read(replyFile)
	info, err := os.Stat(o.dir.Path(replyFile))
	if err != nil || string(saved) != reply || info.Mode().Perm()&0o077 != 0 || o.asked.Load() != 1 {
		t.Errorf("saved %q as %v after %d requests: %v", saved, info, o.asked.Load(), err)
	}
}

func TestALinkThatLeadsNowhereCostsNoKey(t *testing.T) {
	o := newOffice(t, http.StatusOK, `{"key":"k"}`)
	if err := os.Symlink("unmounted", o.dir.Path(KeyFile)); err != nil {
		t.Skip(err)
	}
	if _, err := o.obtain(0); err == nil || !strings.Contains(err.Error(), "link") || o.asked.Load() != 0 {
		t.Errorf("got %v after %d requests", err, o.asked.Load())
	}
}

func TestTheDayEndsByTheServicesClock(t *testing.T) {
	for _, body := range []string{`{"code":"RATE_LIMITED","retry_after":"00:00 UTC"}`, `{"code":"RATE_LIMITED"}`} {
		o := newOffice(t, http.StatusTooManyRequests, body)
		o.ahead = 11 * time.Hour
		if _, err := o.obtain(0); err == nil || !strings.Contains(err.Error(), noon.Add(time.Hour).Format(time.RFC3339)) {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func TestOnlyASavedReplyThatCanHoldNoKeyIsGivenUp(t *testing.T) {
	for reply, want := range map[string]string{
		page: "k", `<?xml version="1.0"?><html></html>`: "k", `{"key":"sidesign-placeholder"}`: "k",
		"<key>shown-once</key>": "", "shown-once": "", "\ufeff" + `{"key":"saved"}`: "saved",
	} {
		o := newOffice(t, http.StatusOK, `{"key":"k"}`)
		if err := o.dir.Replace(replyFile, []byte(reply), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := o.obtain(0); got != want {
			t.Errorf("%s: got %q, %v", reply, got, err)
		}
	}
}

func TestASandboxsResetEndsAWait(t *testing.T) {
	o := newOffice(t, http.StatusTooManyRequests, `{"code":"RATE_LIMITED"}`)
	fetcher := o.fetcher(0)
	transport := NewTransport(t.Context(), fetcher.Client, fetcher)
	if _, err := transport.keys.get(t.Context()); err == nil || transport.Status().State != chain.Limited {
		t.Fatalf("got %v in state %v", err, transport.Status())
	}
	transport = NewTransport(t.Context(), fetcher.Client, fetcher.afterReset())
	if _, err := transport.keys.get(t.Context()); err != nil || transport.Secret() != "key-2" {
		t.Errorf("got %v", err)
	}
}

func TestAWaitThatAWrongClockWroteIsVoid(t *testing.T) {
	o := newOffice(t, 0, "")
	const years = 3 * 365 * 24 * time.Hour
	for _, after := range []time.Duration{years, years - 24*time.Hour} {
		if key, err := o.obtain(after); err == nil {
			t.Fatalf("got %s during the wait", key)
		}
	}
	if key, err := o.obtain(0); key != "key-2" {
		t.Errorf("got %q and %v", key, err)
	}
}
