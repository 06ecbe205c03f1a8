package testkit

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"sidesign/internal/sandbox"
)

// Services are the sandbox on a loopback port, with a record of what reached
// it and a place to put faults in front of it.
type Services struct {
	*httptest.Server
	Sandbox http.Handler

	t        testing.TB
	mu       sync.Mutex
	seen     []*Seen
	handlers map[string]http.HandlerFunc
}

// Seen is a request that reached the services.
type Seen struct {
	*http.Request
	Body   string
	Status int // zero until it has been answered
}

// NewServices starts them on plain HTTP/1.1. Unless opts says otherwise, the proof of work is easy.
func NewServices(t testing.TB, opts sandbox.Options) *Services {
	s := newServices(t, opts)
	s.Start()
	return s
}

// NewTLSServices starts them on TLS and HTTP/2.
func NewTLSServices(t testing.TB, opts sandbox.Options) *Services {
	s := newServices(t, opts)
	s.EnableHTTP2 = true
	s.StartTLS()
	return s
}

func newServices(t testing.TB, opts sandbox.Options) *Services {
	if opts.Difficulty == 0 {
		opts.Difficulty = 16
	}
	s := &Services{t: t, Sandbox: sandbox.New(opts), handlers: map[string]http.HandlerFunc{}}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

func (s *Services) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	seen := &Seen{Request: r.Clone(r.Context()), Body: string(body)}
	s.mu.Lock()
	s.seen = append(s.seen, seen)
	handler := s.handlers[r.URL.Path]
	s.mu.Unlock()
	if handler == nil {
		handler = s.Sandbox.ServeHTTP
	}
	handler(&statusWriter{ResponseWriter: w, services: s, seen: seen}, r)
}

// Handle puts handler in the sandbox's place for one path. Nil takes it away again.
func (s *Services) Handle(path string, handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[path] = handler
}

// Once is [Services.Handle] for the next request alone.
func (s *Services) Once(path string, handler http.HandlerFunc) {
	s.Handle(path, func(w http.ResponseWriter, r *http.Request) {
		s.Handle(path, nil)
		handler(w, r)
	})
}

// Seen returns the requests so far for path, or all of them if path is "".
func (s *Services) Seen(path string) []Seen {
	s.mu.Lock()
	defer s.mu.Unlock()
	var out []Seen
	for _, seen := range s.seen {
		if path == "" || seen.URL.Path == path {
			out = append(out, *seen)
		}
	}
	return out
}

// Last returns the latest request for path.
func (s *Services) Last(path string) Seen {
	s.t.Helper()
	seen := s.Seen(path)
	if len(seen) == 0 {
		s.t.Fatalf("no request for %q reached the services", path)
	}
	return seen[len(seen)-1]
}

// Registrations counts the identities that the sandbox has made.
func (s *Services) Registrations() int {
	return len(slices.DeleteFunc(s.Seen("/api/v1/agents/register"),
		func(seen Seen) bool { return seen.Status != http.StatusCreated }))
}

// Env returns the settings that point a proxy at the services, with a state
// directory that all processes given this Env share.
func (s *Services) Env() Env {
	dir := s.t.TempDir()
	env := Env{"SIDESIGN_ACHROMAT_URL": s.URL, "SIDESIGN_AIGENT_URL": s.URL, "SIDESIGN_STATE_DIR": filepath.Join(dir, "state")}
	if s.TLS != nil {
		env["SSL_CERT_FILE"] = filepath.Join(dir, "roots.pem")
		WriteFile(s.t, env["SSL_CERT_FILE"],
			string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})))
	}
	return env
}

// Refuse returns a handler that answers with one of the services' errors.
func Refuse(status int, code string) http.HandlerFunc {
	return Answer(status, fmt.Sprintf(`{"success":false,"error":"refused by the test","code":%q}`, code))
}

// Answer returns a handler that answers with the given JSON.
func Answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// LoseReply returns a handler that lets the sandbox act, and then breaks the connection.
func (s *Services) LoseReply() http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) {
		s.Sandbox.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}
}

type statusWriter struct {
	http.ResponseWriter
	services *Services
	seen     *Seen
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *statusWriter) WriteHeader(status int) {
	w.note(status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Write(p []byte) (int, error) {
	w.note(http.StatusOK)
	return w.ResponseWriter.Write(p)
}

func (w *statusWriter) note(status int) {
	w.services.mu.Lock()
	defer w.services.mu.Unlock()
	if w.seen.Status == 0 {
		w.seen.Status = status
	}
}

// WriteFile writes a private file, or fails the test.
func WriteFile(t testing.TB, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// ReadFile reads a file, or fails the test.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
