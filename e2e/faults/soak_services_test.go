//go:build linux

package faults

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"io"
	"iter"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"

	"sidesign/internal/net/upstream/upstreamtest"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// hostileServices are both services, on an origin for each and for each replica, so
// that it shows who sent what where. The first replica gets HTTP/1.1, the second HTTP/2.
// They treat each call as it was drawn, and leave everything else to the sandbox.
type hostileServices struct {
	t       *testing.T
	exposed *exposure
	honest  *testkit.Services
	origins []*httptest.Server
	envs    [2]testkit.Env
	faults  []*misbehaviour // each as often as its weight

	// held takes, from a request that has come through that member, the function that lets it go on.
	held [3]chan func()

	calls, met    sync.Map // calls by their marks; the names of faults
	hostile, busy atomic.Int64
}

// quotation stands in a fault for the credential and body of the request that it meets.
const quotation = "QUOTATION"

type connKey struct{}

func newHostileServices(t *testing.T, exposed *exposure) *hostileServices {
	h := &hostileServices{t: t, exposed: exposed, honest: testkit.NewServices(t, sandbox.Options{})}
	for i := range h.held {
		h.held[i] = make(chan func())
	}
	refusal, events := `{"success":false,"error":"`+quotation+`"}`, []string{"Content-Type", "text/event-stream"}
	for _, fault := range append(misbehaviours(upstreamtest.HTTP1), []misbehaviour{
		{name: "quotation in an error", weight: 20, status: 400, body: refusal, end: finish},
		{name: "quotation in a miss", weight: 20, status: 200, body: `{"success":true,"match":false,"text":"` + quotation + `"}`, end: finish},
		{name: "quotation in a header", weight: 10, status: 400, headers: []string{"Warning", quotation}, end: finish},
		{name: "quotation in a cut reply", weight: 10, status: 500, body: refusal, end: reset(http2.ErrCodeInternal)},
		{name: "quotation in an event", weight: 10, status: 200, headers: events, body: "data: " + refusal + "\n\n", end: finish},
	}...) {
		if len(fault.body) < 1<<10 && !strings.HasPrefix(fault.name, "healthy") {
			h.faults = append(h.faults, slices.Repeat([]*misbehaviour{&fault}, fault.weight)...)
		}
	}

	for replica := range h.envs {
		h.envs[replica] = testkit.Env{
			"SIDESIGN_ACHROMAT_URL": h.listen(replica, false), "SIDESIGN_AIGENT_URL": h.listen(replica, true),
		}
	}
	roots := filepath.Join(t.TempDir(), "roots.pem")
	testkit.WriteFile(t, roots, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: h.origins[2].Certificate().Raw})))
	h.envs[1]["SSL_CERT_FILE"] = roots
	return h
}

func (h *hostileServices) listen(replica int, aigent bool) (url string) {
	origin := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { h.serve(w, r, replica, aigent) }))
	origin.Config.ErrorLog = log.New(io.Discard, "", 0) // Kills cut handshakes short.
	origin.Config.ConnContext = func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) }
	if replica == 0 {
		origin.Start()
	} else {
		origin.EnableHTTP2, origin.TLS = true, &tls.Config{CurvePreferences: []tls.CurveID{tls.X25519}}
		origin.StartTLS()
	}
	h.t.Cleanup(origin.Close)
	h.origins = append(h.origins, origin)
	return origin.URL
}

// callMark is in each call's body or query, since a tool call passes on no header.
var callMark = regexp.MustCompile(`call-\d+`)

func (h *hostileServices) serve(w http.ResponseWriter, r *http.Request, replica int, aigent bool) {
	h.busy.Add(1)
	defer h.busy.Add(-1)
	data, err := io.ReadAll(r.Body)
	body, place := string(data), h.exposed.achromat
	if aigent {
		place = h.exposed.aigent
	}
	h.exposed.add(place, r.RequestURI, r.Header, body)
	if err != nil { // No service runs half a request.
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(strings.NewReader(body))
	found, ok := h.calls.Load(callMark.FindString(r.RequestURI + body))
	if !ok || found.(*call).kind.path == pathCheck && r.URL.Path == pathRecall { // That is the guard's recall after a BLOCK.
		h.honest.Config.Handler.ServeHTTP(w, r)
		return
	}

	c := found.(*call)
	c.runs.Add(1)
	if r.URL.Path == auditedRoute {
		digest := hexDigest(body)
		c.calibration.Store(&digest)
	}
	h.offer(replica)
	if c.via.place == relayPlace {
		h.offer(relayPlace)
	}
	if c.fault == nil {
		h.honest.Sandbox.ServeHTTP(w, r)
		return
	}
	h.hostile.Add(1)
	h.met.Store(c.fault.name, true)
	quoted := "quoted " + r.Header.Get("Authorization") + " " + strings.ReplaceAll(body, `"`, "'")
	fault := *c.fault
	fault.body, fault.headers = strings.ReplaceAll(fault.body, quotation, quoted), slices.Clone(fault.headers)
	if i := slices.Index(fault.headers, quotation); i >= 0 {
		fault.headers[i] = quoted
	}
	fault.act(&handlerReply{ResponseWriter: w, request: r}, r)
}

// offer holds the request if the test is waiting to kill the member at that place.
func (h *hostileServices) offer(place int) {
	released := make(chan struct{})
	select {
	case h.held[place] <- func() { close(released) }:
		<-released
	default:
	}
}

func (h *hostileServices) hostileReplies() int { return int(h.hostile.Load()) }

func (h *hostileServices) allCalls() iter.Seq[*call] {
	return func(yield func(*call) bool) {
		h.calls.Range(func(_, c any) bool { return yield(c.(*call)) })
	}
}

func (h *hostileServices) wantEveryFaultMet() {
	for _, fault := range slices.Compact(slices.Clone(h.faults)) {
		if _, met := h.met.Load(fault.name); !met {
			h.t.Errorf("%s never came about; the run is too short", fault.name)
		}
	}
}

// A handlerReply lets a misbehaviour act through net/http, whose server, unlike
// that of upstreamtest, keeps the request's body.
type handlerReply struct {
	http.ResponseWriter
	request *http.Request
	ended   bool
}

func (w *handlerReply) Accept() bool        { return true }
func (w *handlerReply) GoAway()             {}
func (w *handlerReply) End()                { w.ended = true }
func (w *handlerReply) Reset(http2.ErrCode) { panic(http.ErrAbortHandler) }

func (w *handlerReply) Head(status int, headers ...string) {
	for pair := range slices.Chunk(headers, 2) {
		w.Header().Set(pair[0], pair[1])
	}
	w.WriteHeader(status)
	_, _ = w.Write(nil)
}

func (w *handlerReply) Write(p []byte) (int, error) {
	defer w.ResponseWriter.(http.Flusher).Flush()
	return w.ResponseWriter.Write(p)
}

func (w *handlerReply) Hangup() {
	ctx := w.request.Context()
	hangUp := func() { _ = ctx.Value(connKey{}).(net.Conn).Close() }
	if w.ended { // The reply's end is sent only when the handler returns.
		context.AfterFunc(ctx, hangUp)
	} else {
		hangUp()
	}
}
