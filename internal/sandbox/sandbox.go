// Package sandbox serves Achromat and AIgent Sphere offline, on one origin.
//
// It is strict wherever a client could go wrong against the real services:
// registration, signatures, request shapes, error bodies, pairing and receipts.
// What it decides is a toy: its policy looks for one placeholder, and its lessons
// are its own. A test can add rules, lessons and faults: see control.go.
//
// From this module it imports only the screen's patterns. A mistake in the signer,
// the solver or the proxy's normal form must fail here, not be repeated here.
package sandbox

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// DefaultDifficulty is the real service's, in bits of proof of work.
	DefaultDifficulty = 22
	maxBody           = 64 << 10
)

// Options configures a sandbox. The zero value has the real proof of work and
// no rate limits.
type Options struct {
	Quotas     bool             // enforce the real rate limits
	Difficulty int              // proof-of-work bits; 0 means 22
	Now        func() time.Time // nil means time.Now; also sets the Date header of every reply
}

// New returns a sandbox that knows no keys yet. All its state is in memory.
func New(opts Options) *Server {
	var quotas limits
	if opts.Quotas {
		quotas = realLimits()
	}
	if opts.Now == nil {
		opts.Now = time.Now
	}
	script := newScript()
	return &Server{
		now:      opts.Now,
		script:   script,
		achromat: newAchromat(quotas, script, cmp.Or(opts.Difficulty, DefaultDifficulty), opts.Now()),
		aigent:   &aigent{limits: quotas, script: script},
	}
}

// A Server is an http.Handler that plays both services.
type Server struct {
	now      func() time.Time
	script   *script
	achromat *achromat
	aigent   *aigent
}

// ReceiptKey returns the id and the public half of the key that signs this
// sandbox's receipts. Each sandbox makes its own, and nothing else trusts it.
func (s *Server) ReceiptKey() (id string, key ed25519.PublicKey) {
	return s.achromat.notary.id, slices.Clone(s.achromat.notary.public)
}

// A request is what the services see. It is read whole before they run, so no
// lock is ever held while waiting for a client.
type request struct {
	target
	method string
	header http.Header
	body   []byte     // cut one byte past maxBody, so each route can refuse it in its turn
	client netip.Addr // zero on a Unix socket, whose clients count as one
	now    time.Time
	faults []*fault // those that it has met; only a batch meets several
}

// A reply is what they answer.
type reply struct {
	status int
	header http.Header
	body   any // a document, a value to send as JSON, or nil
}

// A document is a body that is sent as it stands.
type document struct{ mediaType, text string }

func ok(body any) reply { return reply{status: http.StatusOK, body: body} }

// edgeRefusal is how Cloudflare turns a request away before a service sees it: not in JSON.
func edgeRefusal(status int) reply {
	page := fmt.Sprintf("<h1>%d %s</h1>\n", status, http.StatusText(status))
	return reply{status: status, body: document{"text/html; charset=utf-8", page}}
}

// ServeHTTP answers as the service that the path belongs to.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.exchange(w, r, func(r *request) reply {
		if p := r.path; strings.HasPrefix(p, "/v0/") || p == "/mcp" || p == "/card.json" || p == "/openapi.json" {
			return s.aigent.serve(r)
		}
		return s.achromat.serve(r)
	})
}

// Achromat returns that service alone, for an origin of its own. Only there can
// its /mcp be reached, since on a shared origin the path is AIgent Sphere's.
func (s *Server) Achromat() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.exchange(w, r, s.achromat.serve) })
}

func (s *Server) exchange(w http.ResponseWriter, r *http.Request, serve func(*request) reply) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	now := s.now()
	w.Header().Set("Sidesign-Source", "sandbox")
	w.Header().Set("Date", now.UTC().Format(http.TimeFormat))

	target, valid := parseTarget(r)
	if err != nil || !valid {
		edgeRefusal(http.StatusBadRequest).write(w)
		return
	}
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	if within(target.path, "/sandbox") {
		serve = s.control
	}
	req := &request{
		target: target,
		method: r.Method,
		header: r.Header,
		body:   body,
		client: remote.Addr().Unmap(),
		now:    now,
	}
	result := serve(req)
	deliver(w, r, result, req.faults)
}

// route names the handler for r. A HEAD is answered as a GET.
func (r *request) route() string {
	if r.method == http.MethodHead {
		return "GET " + r.path
	}
	return r.method + " " + r.path
}

func (r reply) with(name, value string) reply {
	if r.header == nil {
		r.header = http.Header{}
	}
	r.header.Set(name, value)
	return r
}

func (r reply) write(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.header)
	if r.body == nil {
		w.WriteHeader(r.status)
		return
	}
	doc, isDocument := r.body.(document)
	if !isDocument {
		doc = document{"application/json", marshal(r.body) + "\n"}
	}
	w.Header().Set("Content-Type", doc.mediaType)
	w.Header().Set("Content-Length", strconv.Itoa(len(doc.text)))
	w.WriteHeader(r.status)
	_, _ = io.WriteString(w, doc.text) // a client that has gone needs no answer
}

// marshal encodes v without HTML escapes, so what a client sent comes back as
// it was written.
func marshal(v any) string {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		panic(err) // only this package's types and JSON that has parsed get here
	}
	return strings.TrimSuffix(buf.String(), "\n")
}
