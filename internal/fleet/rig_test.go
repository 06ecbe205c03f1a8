package fleet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"sidesign/internal/fleet/valkeytest"
	"sidesign/internal/service"
	"sidesign/internal/upstream"
	"sidesign/signer"
)

const (
	hitReply       = `{"success":true,"match":true,"lesson":{"lesson_id":"1"}}`
	missReply      = `{"success":true,"match":false}`
	exhaustedReply = `{"success":true,"match":false,"budget_exhausted":true}`
)

// A rig is a scripted service with the replicas of one fleet before it. Its
// clock starts at ten past the hour, and moves only when told to.
type rig struct {
	t        *testing.T
	settings settings
	replicas []*replica
	valkey   *valkeytest.Server
	service  *httptest.Server
	logs     *observer.ObservedLogs
	log      *zap.Logger

	answer   atomic.Pointer[http.HandlerFunc]
	calls    atomic.Int64
	turn     atomic.Int64
	elapsed  atomic.Int64
	identity atomic.Pointer[signer.Key]
	clients  atomic.Pointer[Clients]
}

type settings struct {
	clients []string // nil for no clients file
	limit   int      // of recalls, 240 if zero; calibrations get half
	ttl     time.Duration
	timeout time.Duration
}

type replica struct {
	*Fleet
	metrics *prometheus.Registry
}

func newRig(t *testing.T, s settings) *rig {
	r := &rig{t: t, settings: s}
	core, logs := observer.New(zap.DebugLevel)
	r.log, r.logs = zap.New(core), logs
	r.identity.Store(signer.GenerateKey())
	r.clients.Store(clientsNamed(t, s.clients...))
	r.reply(http.StatusOK, hitReply)
	r.service = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body) // Until then, the server would not notice a hang-up.
		answer := *r.answer.Load()
		r.calls.Add(1)
		answer(w, req)
	}))
	t.Cleanup(r.service.Close)
	return r
}

func inMemory(t *testing.T, s settings) *rig {
	r := newRig(t, s)
	r.addReplica("")
	return r
}

func onValkey(t *testing.T, s settings, replicas int) *rig {
	r := newRig(t, s)
	r.valkey = valkeytest.Start(t, valkeytest.Options{})
	for range replicas {
		r.addReplica(r.valkey.URL)
	}
	r.awaitSharing()
	return r
}

// onBothStores runs test on one fleet in memory, and on three replicas that share
// a real server and get the requests in turn.
func onBothStores(t *testing.T, s settings, test func(*testing.T, *rig)) {
	t.Run("memory", func(t *testing.T) { test(t, inMemory(t, s)) })
	t.Run("valkey", func(t *testing.T) { test(t, onValkey(t, s, 3)) })
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func (r *rig) options(redisURL string, metrics prometheus.Registerer) Options {
	origin, _ := url.Parse(r.service.URL)
	transport := &http.Transport{DisableCompression: true, DisableKeepAlives: true}
	client := upstream.NewClient(origin, transport, time.Minute)
	limit := cmp.Or(r.settings.limit, 240)
	opts := Options{
		Next: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			return client.Send(req, upstream.Message{Body: service.Body(req)})
		}),
		Identity:       r.identity.Load,
		Now:            r.now,
		RecallLimit:    limit,
		CalibrateLimit: limit / 2,
		CacheTTL:       r.settings.ttl,
		Timeout:        cmp.Or(r.settings.timeout, time.Minute),
		RedisURL:       redisURL,
		Log:            r.log,
		Metrics:        metrics,
	}
	if r.settings.clients != nil {
		opts.Clients = r.clients.Load
	}
	return opts
}

func (r *rig) addReplica(redisURL string) *replica {
	r.t.Helper()
	metrics := prometheus.NewPedanticRegistry()
	f, err := New(r.options(redisURL, metrics))
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = f.Close() })
	r.replicas = append(r.replicas, &replica{f, metrics})
	return r.replicas[len(r.replicas)-1]
}

func (r *rig) now() time.Time {
	return time.Date(2030, 1, 1, 12, 10, 0, 0, time.UTC).Add(time.Duration(r.elapsed.Load()))
}

func (r *rig) advance(d time.Duration) { r.elapsed.Add(int64(d)) }

func (r *rig) serve(answer http.HandlerFunc) { r.answer.Store(&answer) }

// reply makes the service give one answer. Headers come as names and values in turn.
func (r *rig) reply(status int, body string, headers ...string) {
	r.serve(func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

// hold keeps the requests that arrive next from their answer until release is called.
func (r *rig) hold() (release func()) {
	answer, released := *r.answer.Load(), make(chan struct{})
	r.serve(func(w http.ResponseWriter, req *http.Request) {
		<-released
		answer(w, req)
	})
	release = sync.OnceFunc(func() { close(released) })
	r.t.Cleanup(release)
	return release
}

func (r *rig) next() *replica { return r.replicas[int(r.turn.Add(1)-1)%len(r.replicas)] }

func (r *rig) recall(client string) outcome {
	return r.next().send(request(r.t.Context(), client, recall, task(0)))
}

// drain sends client's requests until one is refused, and returns how many were not.
func (r *rig) drain(client string, route route) int {
	for n := range 1000 {
		if r.next().send(request(r.t.Context(), client, route, task(0))).refused() {
			return n
		}
	}
	r.t.Fatalf("%s was never refused", client)
	return 0
}

// wantSpent checks what every replica reports as spent of this hour's recalls.
func (r *rig) wantSpent(want int) {
	r.t.Helper()
	for i, replica := range r.replicas {
		if got := replica.Status(r.t.Context()).Quotas[0].Spent; got != want {
			r.t.Errorf("replica %d counts %d recalls, want %d", i, got, want)
		}
	}
}

func (r *rig) wantCalls(want int) {
	r.t.Helper()
	if got := int(r.calls.Load()); got != want {
		r.t.Errorf("the service got %d requests, want %d", got, want)
	}
}

func (r *rig) awaitCalls(n int) {
	r.t.Helper()
	await(r.t, "requests to reach the service", func() bool { return int(r.calls.Load()) >= n })
}

func (r *rig) awaitSharing() {
	r.t.Helper()
	for _, replica := range r.replicas {
		await(r.t, "the store", func() bool { return replica.Status(r.t.Context()).Store == storeShared })
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func task(n int) string {
	return fmt.Sprintf(`{"domain":"fintech","tool":"wire","task_description":"Send wire number %d","arguments":{"amount":1}}`, n)
}

func request(ctx context.Context, client string, r route, body string) *http.Request {
	req := &http.Request{Method: http.MethodPost, URL: &url.URL{Path: "/api/v1/" + string(r)}, Header: http.Header{}, Body: service.NewBody([]byte(body))}
	return req.WithContext(service.With(ctx, &service.OldCall{Client: client}))
}

// An outcome is what an agent would be sent.
type outcome struct {
	status int
	header http.Header
	body   string
}

func (o outcome) source() string { return o.header.Get(service.SourceHeader) }

func (o outcome) refused() bool {
	return o.status == http.StatusTooManyRequests && o.source() == "proxy"
}

func (f *replica) send(req *http.Request) outcome {
	resp, err := f.RoundTrip(req)
	if err != nil {
		p := service.ErrorFrom(err, req.Method)
		return outcome{p.Status, p.Header(), string(p.JSON())}
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body) // A cut body shows in the comparison.
	return outcome{resp.StatusCode, resp.Header, string(body)}
}

// start sends req in the background.
func (f *replica) start(req *http.Request) <-chan outcome {
	done := make(chan outcome, 1)
	go func() { done <- f.send(req) }()
	return done
}

// scrape returns the metrics by name, with the labels' values after it.
func (f *replica) scrape(t *testing.T) map[string]float64 {
	families, err := f.metrics.Gather()
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			name := []string{family.GetName()}
			for _, label := range metric.GetLabel() {
				name = append(name, label.GetName()+"="+label.GetValue())
			}
			values[strings.Join(name, " ")] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
		}
	}
	return values
}

// clientLine admits name with the token "token-of-" + name.
func clientLine(name string) string {
	return fmt.Sprintf("%s sha256:%x", name, sha256.Sum256([]byte("token-of-"+name)))
}

func clientsNamed(t *testing.T, names ...string) *Clients {
	var file strings.Builder
	for _, name := range names {
		file.WriteString(clientLine(name) + "\n")
	}
	clients, err := ParseClients([]byte(file.String()))
	if err != nil {
		t.Fatal(err)
	}
	return clients
}

func numbered(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint("client", i)
	}
	return names
}
