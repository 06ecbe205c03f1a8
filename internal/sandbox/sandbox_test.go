package sandbox

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// testEpoch is 2026-09-21 14:13:20 UTC, the time of the protocol's vectors.
const testEpoch = 1790000000

// A fixture is a sandbox on a socket, with a clock that only the test moves.
type fixture struct {
	*testing.T
	sandbox *Server
	addr    string
	clock   *atomic.Int64
	source  string // the address that requests seem to come from, if not loopback
}

func start(t *testing.T, opts Options) fixture {
	f := fixture{T: t, clock: new(atomic.Int64)}
	f.clock.Store(testEpoch)
	opts.Now = func() time.Time { return time.Unix(f.clock.Load(), 0) }
	opts.Difficulty = cmp.Or(opts.Difficulty, 8)
	f.sandbox = New(opts)
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if source := r.Header.Get("Test-Source"); source != "" {
			r.RemoteAddr = net.JoinHostPort(source, "1")
		}
		f.sandbox.ServeHTTP(w, r)
	}))
	t.Cleanup(srv.Close)
	f.addr = srv.Listener.Addr().String()
	return f
}

func (f fixture) from(source string) fixture { f.source = source; return f }

func (f fixture) wait(d time.Duration) { f.clock.Add(int64(d / time.Second)) }

// send writes the request itself, since Go's client would rewrite odd targets.
// A failure gives status 0 rather than ending the test, so any goroutine may call it.
func (f fixture) send(method, target, body string, header http.Header) response {
	f.Helper()
	conn, err := net.Dial("tcp", f.addr)
	if err != nil {
		return response{t: f.T, body: err.Error()}
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))

	var head strings.Builder
	fmt.Fprintf(&head, "%s %s HTTP/1.1\r\nHost: %s\r\nTest-Source: %s\r\nContent-Length: %d\r\n",
		method, target, cmp.Or(header.Get("Host"), f.addr), f.source, len(body))
	_ = header.WriteSubset(&head, map[string]bool{"Host": true})
	_, _ = io.WriteString(conn, head.String()+"\r\n"+body) // a failed write fails the read
	res, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: method})
	if err != nil {
		return response{t: f.T, body: err.Error()}
	}
	defer res.Body.Close()
	data, err := io.ReadAll(res.Body)
	if err != nil {
		return response{t: f.T, body: err.Error()}
	}
	return response{f.T, res.StatusCode, res.Header, string(data)}
}

func (f fixture) get(target string) response { return f.send("GET", target, "", nil) }

func (f fixture) post(target, body string) response { return f.send("POST", target, body, nil) }

type response struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

const absent = "(absent)"

// at returns the value at a path such as "details.0.path": a string as it is,
// anything else as JSON.
func (r response) at(path string) string {
	value := json.RawMessage(r.body)
	for step := range strings.SplitSeq(path, ".") {
		var items []json.RawMessage
		if n, err := strconv.Atoi(step); err == nil && json.Unmarshal(value, &items) == nil && n < len(items) {
			value = items[n]
		} else if value = parseObject(value)[step]; value == nil {
			return absent
		}
	}
	s := string(value) // stays so unless it is a JSON string
	_ = json.Unmarshal(value, &s)
	return s
}

// want checks the status, and fields given as "path=value".
func (r response) want(status int, fields ...string) response {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("status %d, want %d %q: %s", r.status, status, fields, r.body)
	}
	for _, field := range fields {
		if path, want, _ := strings.Cut(field, "="); r.at(path) != want {
			r.t.Fatalf("%s is %s, want %s: %s", path, r.at(path), want, r.body)
		}
	}
	return r
}

// wantFaults checks for a refusal whose details have exactly these paths.
func (r response) wantFaults(paths ...string) {
	r.t.Helper()
	fields := []string{"success=false", "code=INVALID_REQUEST", fmt.Sprintf("details.%d=%s", len(paths), absent)}
	for i, path := range paths {
		fields = append(fields, fmt.Sprintf("details.%d.path=%s", i, path))
	}
	r.want(400, fields...)
}

func (r response) wantHeader(name, want string) response {
	r.t.Helper()
	if got := r.header.Get(name); got != want {
		r.t.Fatalf("%s is %q, want %q", name, got, want)
	}
	return r
}

func TestEveryReplyNamesTheSandboxAndItsTime(t *testing.T) {
	f := start(t, Options{})
	for target, status := range map[string]int{
		"/api/v1/health":    200,
		"//api/v1/./health": 200,
		"/skill.md":         200,
		"/api/v1/agents/me": 401,
		"/v0/index":         200,
		"/mcp":              405,
		"/nowhere":          404,
		"/?q=<a>":           400,
	} {
		f.get(target).want(status).
			wantHeader("Sidesign-Source", "sandbox").
			wantHeader("Date", "Mon, 21 Sep 2026 14:13:20 GMT")
	}
}

func TestTheEdgeRefusesAForgedClientAddress(t *testing.T) {
	start(t, Options{}).send("GET", "/api/v1/health", "", http.Header{"Cf-Connecting-Ip": {"192.0.2.1"}}).
		want(403).wantHeader("Content-Type", "text/html; charset=utf-8")
}

func TestEachServiceHasItsOwnNotFound(t *testing.T) {
	f := start(t, Options{})
	f.get("/nowhere").want(404, "success=false", "code="+absent)
	f.get("/api/v2/health").want(404, "code="+absent).wantHeader("Cache-Control", "no-store")
	f.get("/v0/nowhere").want(404, "code=NOT_FOUND", "retryable=false")
	f.get("/v0/key").want(404, "code=NOT_FOUND")
}

func TestZeroOptionsMeanTheRealClockAndDifficulty(t *testing.T) {
	srv := httptest.NewServer(New(Options{}))
	defer srv.Close()
	res := fixture{T: t, addr: srv.Listener.Addr().String()}.get("/api/v1/agents/challenge").want(200, "difficulty_bits=22")
	if date, err := http.ParseTime(res.header.Get("Date")); err != nil || time.Since(date).Abs() > time.Minute {
		t.Errorf("Date is %v (%v), want now", date, err)
	}
}

func TestRecentKeepsTheLatestAndForgetsTheOldest(t *testing.T) {
	const total = 2*recentSize + 1
	var r recent[int, int]
	for n := range total {
		r.put(n, n)
	}
	for n := total - recentSize; n < total; n++ {
		if got, found := r.get(n); !found || got != n {
			t.Fatalf("entry %d of %d is %d, %t", n, total, got, found)
		}
	}
	if _, found := r.get(0); found {
		t.Error("the oldest entry is still there")
	}
}
