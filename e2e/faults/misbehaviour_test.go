//go:build linux

package faults

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/http2"

	"sidesign/internal/chain"
	"sidesign/internal/net/upstream/upstreamtest"
)

// A misbehaviour is one way for the service to treat a request.
type misbehaviour struct {
	name   string
	weight int // how often it is drawn

	// turnAway, if set, meets a request's first arrival before that has run, and
	// reports whether it has disposed of it.
	turnAway func(upstreamtest.Reply) bool

	status  int // zero sends no reply
	headers []string
	body    string
	end     ending

	// collateral marks what also hits the other requests on an HTTP/2 connection.
	collateral bool

	whole   bool // the reply is complete, so the agent may see it end
	endless bool // the agent must hang up once it has body
}

type ending func(upstreamtest.Reply, *http.Request)

func finish(w upstreamtest.Reply, _ *http.Request) { w.End() }
func hangUp(w upstreamtest.Reply, _ *http.Request) { w.Hangup() }
func stall(_ upstreamtest.Reply, r *http.Request)  { <-r.Context().Done() }

func goAway(w upstreamtest.Reply, _ *http.Request) { w.GoAway() }

func reset(code http2.ErrCode) ending {
	return func(w upstreamtest.Reply, _ *http.Request) { w.Reset(code) }
}

func both(first, second ending) ending {
	return func(w upstreamtest.Reply, r *http.Request) {
		first(w, r)
		second(w, r)
	}
}

func goOnForever(w upstreamtest.Reply, _ *http.Request) {
	for err := error(nil); err == nil; {
		_, err = io.WriteString(w, huge[:16<<10])
	}
}

const (
	lesson    = `{"success":true,"text":"a reply that ends here"}`
	errorPage = "<html><body><h1>502 Bad Gateway</h1></body></html>"
)

var huge = strings.Repeat("x", chain.MaxContent*5/4)

// bomb is about 256 KiB of gzip that inflates to 256 MiB.
var bomb = sync.OnceValue(func() string {
	var member bytes.Buffer
	zipper := gzip.NewWriter(&member)
	_, _ = zipper.Write(make([]byte, 4<<20))
	_ = zipper.Close()
	return strings.Repeat(member.String(), 64)
})

func misbehaviours(protocol upstreamtest.Protocol) []misbehaviour {
	sized := func(n int) []string { return []string{"Content-Length", strconv.Itoa(n)} }
	html, zipped := []string{"Content-Type", "text/html"}, []string{"Content-Encoding", "gzip"}
	events := []string{"Content-Type", "text/event-stream"}
	cut := reset(http2.ErrCodeInternal)

	list := []misbehaviour{
		{name: "healthy", weight: 150, status: 200, headers: sized(len(lesson)), body: lesson, end: finish, whole: true},
		{name: "healthy, of unknown length", weight: 80, status: 200, body: lesson, end: finish, whole: true},
		{name: "HTML error", weight: 40, status: 502, headers: html, body: errorPage, end: finish, whole: true},
		{name: "HTML success", weight: 40, status: 200, headers: html, body: errorPage, end: finish, whole: true},
		{name: "false gzip", weight: 20, status: 401, headers: zipped, body: errorPage, end: finish, whole: true},
		{name: "idle close", weight: 10, status: 200, body: lesson, end: both(finish, hangUp), whole: true, collateral: true},

		{name: "reset", weight: 50, end: cut},
		{name: "close", weight: 5, end: hangUp, collateral: true},
		{name: "switch of protocols", weight: 10, status: 101, headers: sized(0), end: cut},
		{name: "stall", weight: 3, end: stall},
		{name: "stall in an error", weight: 3, status: 500, body: lesson[:9], end: stall},
		{name: "stall in a success", weight: 3, status: 200, body: lesson[:9], end: stall, endless: true},

		{name: "cut success", weight: 30, status: 200, headers: sized(999), body: lesson, end: cut},
		{name: "cut success of unknown length", weight: 30, status: 200, body: lesson, end: cut},
		{name: "cut error", weight: 30, status: 401, body: `{"code":"AGENT_SIGNATURE_EXPIRED"`, end: cut},
		{name: "cut event stream", weight: 30, status: 200, headers: events, body: "data: {}\n\ndata: {", end: cut},
		{name: "close within a reply", weight: 5, status: 200, body: lesson, end: hangUp, collateral: true},

		{name: "huge success", weight: 3, status: 200, body: huge, end: finish, whole: true},
		{name: "huge error", weight: 3, status: 401, body: huge, end: finish, whole: true},
		{name: "endless success", weight: 3, status: 200, body: huge, end: goOnForever, endless: true},
		{name: "endless error", weight: 3, status: 401, body: huge, end: goOnForever, endless: true},
		{name: "endless event", weight: 3, status: 200, headers: events, body: huge, end: goOnForever, endless: true},
		{name: "gzip bomb as a success", weight: 3, status: 200, headers: zipped, body: bomb(), end: finish, whole: true},
		{name: "gzip bomb as an error", weight: 3, status: 401, headers: zipped, body: bomb(), end: finish, whole: true},
	}
	if protocol == upstreamtest.HTTP1 {
		return list
	}
	refuse := func(w upstreamtest.Reply) bool { w.Reset(http2.ErrCodeRefusedStream); return true }
	leaveOut := func(w upstreamtest.Reply) bool { w.GoAway(); return false }
	return append(list, []misbehaviour{
		{name: "REFUSED_STREAM", weight: 40, turnAway: refuse, status: 200, body: lesson, end: finish, whole: true},
		{name: "left out of a GOAWAY", weight: 5, turnAway: leaveOut, status: 200, body: lesson, end: finish, whole: true, collateral: true},
		{name: "GOAWAY, then the reply", weight: 5, status: 200, body: lesson, end: both(goAway, finish), whole: true, collateral: true},
		{name: "GOAWAY, then a close", weight: 5, end: both(goAway, hangUp), collateral: true},
		{name: "PROTOCOL_ERROR", weight: 10, end: reset(http2.ErrCodeProtocol)},
		{name: "short of its Content-Length", weight: 20, status: 200, headers: sized(999), body: lesson, end: finish},
	}...)
}

func (m *misbehaviour) act(w upstreamtest.Reply, r *http.Request) {
	if m.status != 0 {
		w.Head(m.status, m.headers...)
	}
	if m.body != "" {
		_, _ = io.WriteString(w, m.body)
	}
	m.end(w, r)
}
