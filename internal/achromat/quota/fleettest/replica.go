package fleettest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sidesign/internal/achromat/cache"
	"sidesign/internal/achromat/quota"
	"sidesign/internal/chain"
	"sidesign/internal/fleet/valkey"
)

// A Replica is the steps of one process.
type Replica struct {
	Quota *quota.Step
	Cache *cache.Step // nil without a TTL

	// Close shuts the replica down. The end of the test does so too.
	Close func()

	rig     *Rig
	chain   chain.Handler
	metrics *prometheus.Registry
}

// AddReplica starts a replica on the store at url, or on none if url is empty.
func (r *Rig) AddReplica(url string) *Replica {
	r.t.Helper()
	var store *valkey.Store
	if url != "" {
		address, err := valkey.ParseURL(url)
		if err != nil {
			r.t.Fatal(err)
		}
		store = valkey.Open(address, r.log)
	}
	f := &Replica{rig: r, metrics: prometheus.NewPedanticRegistry()}
	var steps []chain.Step
	if r.Settings.TTL > 0 || r.Settings.MissTTL > 0 {
		timeout := cmp.Or(r.Settings.Timeout, time.Minute)
		f.Cache = cache.New(cache.Options{
			Identity: r, Monotonic: r.monotonic, TTL: r.Settings.TTL, MissTTL: r.Settings.MissTTL, Timeout: timeout, Store: store,
			Metrics: f.metrics,
		})
		steps = append(steps, f.Cache)
	}
	if r.Settings.BeforeQuota != nil {
		steps = append(steps, r.Settings.BeforeQuota)
	}
	limit := cmp.Or(r.Settings.Limit, 240)
	opts := quota.Options{
		Identity: r, Monotonic: r.monotonic, RecallLimit: limit, CalibrateLimit: limit / 2, Store: store, Metrics: f.metrics,
	}
	if r.Settings.Clients != nil {
		opts.Clients = &r.clients
	}
	f.Quota = quota.New(opts)
	f.chain = chain.Chain(append(steps, f.Quota)...)
	f.Close = sync.OnceFunc(func() {
		f.Quota.Close()
		if err := store.Close(); err != nil {
			r.t.Error(err)
		}
	})
	r.t.Cleanup(f.Close)
	r.Replicas = append(r.Replicas, f)
	return f
}

// Request returns a POST to the rig's service. The client is ignored if there is no clients file.
func (r *Rig) Request(client string, route chain.Kind, body string) *chain.Request {
	req := &chain.Request{
		Service: &chain.Service{Transport: transport{r}},
		Route:   chain.Route{Kind: route},
		Method:  http.MethodPost,
		URL:     &url.URL{Path: "/api/v1/" + string(route)},
		Header:  http.Header{},
		Body:    []byte(body),
	}
	if r.Settings.Clients != nil {
		req.Principal = chain.Principal{IsClient: true, Name: client}
	}
	return req
}

// A transport stands in for Achromat's. It buffers every reply and sets SignedBy
// as that does, but signs nothing.
type transport struct{ rig *Rig }

func (t transport) Handle(ctx context.Context, req *chain.Request) (*chain.Reply, error) {
	out, err := http.NewRequestWithContext(ctx, req.Method, t.rig.Service.URL+req.URL.String(), bytes.NewReader(req.Body))
	if err != nil {
		return nil, err
	}
	reply := &chain.Reply{SignedBy: t.rig.Key().PublicKey()}
	connection := &http.Transport{DisableCompression: true, DisableKeepAlives: true}
	if reply.Response, err = connection.RoundTrip(out); err == nil { //nolint:bodyclose // The reply's reader closes it.
		err = reply.Buffer()
	}
	if opErr, ok := errors.AsType[*net.OpError](err); ok && opErr.Op == "dial" {
		return nil, chain.Unreachable(err.Error())
	}
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return nil, chain.Timeout(req.Method, err.Error())
	}
	return nil, chain.Interrupted(req.Method, err.Error())
}

// An Outcome is what an agent would be sent.
type Outcome struct {
	Status int
	Header http.Header
	Body   string
}

// Source returns who made the reply, or "" if the service did.
func (o Outcome) Source() string { return o.Header.Get(chain.SourceHeader) }

// Refused reports whether the quota step turned the request down.
func (o Outcome) Refused() bool {
	return o.Status == http.StatusTooManyRequests && o.Source() == "proxy"
}

// Do takes req through the replica's steps.
func (f *Replica) Do(ctx context.Context, req *chain.Request) Outcome {
	reply, err := f.chain.Handle(ctx, req)
	if err != nil {
		e := chain.ErrorFrom(err, req.Method)
		return Outcome{e.Status, e.Header(), string(e.JSON())}
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body) // A cut body shows in the comparison.
	return Outcome{reply.StatusCode, reply.Header, string(body)}
}

// Send takes a new [Rig.Request] through the replica's steps.
func (f *Replica) Send(ctx context.Context, client string, route chain.Kind, body string) Outcome {
	return f.Do(ctx, f.rig.Request(client, route, body))
}

// Start is [Replica.Send] in the background.
func (f *Replica) Start(ctx context.Context, client string, route chain.Kind, body string) <-chan Outcome {
	done := make(chan Outcome, 1)
	go func() { done <- f.Send(ctx, client, route, body) }()
	return done
}

// Scrape returns the metrics by name, with the labels' values after it.
func (f *Replica) Scrape(t *testing.T) map[string]float64 {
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
