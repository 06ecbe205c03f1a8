// Package fleettest runs the cache and quota steps of several replicas before one
// scripted service, for the tests of both steps.
package fleettest

import (
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"sidesign/internal/achromat"
	"sidesign/internal/chain"
	"sidesign/internal/fleet/clients"
	"sidesign/internal/fleet/valkey/valkeytest"
	"sidesign/signer"
)

// Bodies of a recall's 200.
const (
	Hit       = `{"success":true,"match":true,"lesson":{"lesson_id":"1"}}`
	Miss      = `{"success":true,"match":false}`
	Exhausted = `{"success":true,"match":false,"budget_exhausted":true}`
)

// A Rig is a scripted service with replicas before it. Its clock starts at ten
// past the hour, and moves only when told to.
type Rig struct {
	Settings Settings
	Replicas []*Replica
	Valkey   *valkeytest.Server
	Service  *httptest.Server
	Logs     *observer.ObservedLogs

	Calls    atomic.Int64 // requests that have reached the service
	Elapsed  atomic.Int64 // the clock, in nanoseconds from its start
	Skew     atomic.Int64 // how far the service's clock has been moved on its own, in nanoseconds
	Identity atomic.Pointer[signer.Key]

	t       *testing.T
	log     *zap.Logger
	clients clients.Registry
	answer  atomic.Pointer[http.HandlerFunc]
	turn    atomic.Int64
}

// Settings are those of every replica of a [Rig].
type Settings struct {
	Clients []string      // each a name and perhaps options; nil for no clients file
	Limit   int           // of recalls, 240 if zero; calibrations get half
	TTL     time.Duration // of hits; zero for none
	MissTTL time.Duration
	Timeout time.Duration // the cache's, a minute if zero

	BeforeQuota chain.Step // if not nil, it stands between cache and quota

	// Wrap, if not nil, returns the signer that stands for the key.
	Wrap func(*signer.Key) signer.Signer
}

// New returns a rig with no replicas, whose service answers with [Hit].
func New(t *testing.T, s Settings) *Rig {
	r := &Rig{t: t, Settings: s}
	core, logs := observer.New(zap.DebugLevel)
	r.log, r.Logs = zap.New(core), logs
	r.Identity.Store(signer.GenerateKey())
	r.UseClients(s.Clients...)
	r.Reply(http.StatusOK, Hit)
	r.Service = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body) // Until then, the server would not notice a hang-up.
		answer := *r.answer.Load()
		r.Calls.Add(1)
		answer(w, req)
	}))
	t.Cleanup(r.Service.Close)
	return r
}

// InMemory returns a rig with one replica and no store.
func InMemory(t *testing.T, s Settings) *Rig {
	r := New(t, s)
	r.AddReplica("")
	return r
}

// OnValkey returns a rig whose replicas share a real server.
func OnValkey(t *testing.T, s Settings, replicas int) *Rig {
	r := New(t, s)
	r.Valkey = valkeytest.Start(t, valkeytest.Options{})
	for range replicas {
		r.AddReplica(r.Valkey.URL)
	}
	r.AwaitSharing()
	return r
}

// OnBothStores runs test on one replica in memory, and on three that share a real
// server and get the requests in turn.
func OnBothStores(t *testing.T, s Settings, test func(*testing.T, *Rig)) {
	t.Run("memory", func(t *testing.T) { test(t, InMemory(t, s)) })
	t.Run("valkey", func(t *testing.T) { test(t, OnValkey(t, s, 3)) })
}

// Key returns the key in use.
func (r *Rig) Key() signer.Signer {
	if r.Settings.Wrap != nil {
		return r.Settings.Wrap(r.Identity.Load())
	}
	return r.Identity.Load()
}

// UseClients puts in force a clients file with the given names.
func (r *Rig) UseClients(names ...string) {
	var text strings.Builder
	for _, line := range names {
		name, options, _ := strings.Cut(line, " ")
		fmt.Fprintf(&text, "%s sha256:%x %s\n", name, sha256.Sum256([]byte(name)), options)
	}
	file, err := clients.Parse([]byte(text.String()))
	if err != nil {
		r.t.Fatal(err)
	}
	r.clients.Use(file)
}

// Now returns the time by the service's clock.
func (r *Rig) Now() time.Time { return r.monotonic().Add(time.Duration(r.Skew.Load())) }

func (r *Rig) monotonic() time.Time {
	return time.Date(2030, 1, 1, 12, 10, 0, 0, time.UTC).Add(time.Duration(r.Elapsed.Load()))
}

// Advance moves the clock.
func (r *Rig) Advance(d time.Duration) { r.Elapsed.Add(int64(d)) }

// Serve sets how the service answers.
func (r *Rig) Serve(answer http.HandlerFunc) { r.answer.Store(&answer) }

// Reply makes the service give one answer. Headers come as names and values in turn.
func (r *Rig) Reply(status int, body string, headers ...string) {
	r.Serve(func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

// Hold keeps the requests that arrive next from their answer until release is called.
func (r *Rig) Hold() (release func()) {
	answer, released := *r.answer.Load(), make(chan struct{})
	r.Serve(func(w http.ResponseWriter, req *http.Request) {
		<-released
		answer(w, req)
	})
	release = sync.OnceFunc(func() { close(released) })
	r.t.Cleanup(release)
	return release
}

// Next returns each replica in turn.
func (r *Rig) Next() *Replica { return r.Replicas[int(r.turn.Add(1)-1)%len(r.Replicas)] }

// Recall sends client's recall of task 0 to the next replica.
func (r *Rig) Recall(client string) Outcome {
	return r.Next().Send(r.t.Context(), client, achromat.Recall, Task(0))
}

// Recalls sends n recalls, which must all succeed.
func (r *Rig) Recalls(client string, n int) {
	r.t.Helper()
	for range n {
		if got := r.Recall(client); got.Status != http.StatusOK {
			r.t.Fatalf("got %v", got)
		}
	}
}

// Drain sends client's requests until one is refused, and returns how many were not.
func (r *Rig) Drain(client string, route chain.Kind) int {
	for n := range 1000 {
		if r.Next().Send(r.t.Context(), client, route, Task(0)).Refused() {
			return n
		}
	}
	r.t.Fatalf("%s was never refused", client)
	return 0
}

// Inspect connects to the rig's Valkey as someone who holds no key.
func (r *Rig) Inspect() *redis.Client {
	opts, err := redis.ParseURL(r.Valkey.URL)
	if err != nil {
		r.t.Fatal(err)
	}
	client := redis.NewClient(opts)
	r.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Task returns the body of a recall. Each n gives a different task.
func Task(n int) string {
	return fmt.Sprintf(`{"domain":"fintech","tool":"wire","task_description":"Send wire number %d","arguments":{"amount":1}}`, n)
}

// Numbered returns n names for clients.
func Numbered(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint("client", i)
	}
	return names
}

// Gzipped returns text compressed.
func Gzipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}
