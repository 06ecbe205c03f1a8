// Package aigent is the proxy's side of AIgent Sphere: getting the bearer key,
// and adding it to the one HTTP route and the one MCP tool that want it.
package aigent

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"sidesign/internal/mcp"
	"sidesign/internal/service"
	"sidesign/internal/target"
	"sidesign/internal/upstream"
)

// Host is where the real service lives.
const Host = "aigentsphere.ai"

const (
	pathKey  = "/v0/key"
	pathNext = "/v0/tablet/next"
	pathMCP  = "/mcp"

	codeUnauthorized = "UNAUTHORIZED"
	codeRateLimited  = "RATE_LIMITED"

	// placeholder is what an agent gets for a key. It opens nothing.
	placeholder = "sidesign-placeholder"
)

// Paths returns the paths that are the service's on a shared listener. One that
// ends in a slash stands for everything below it.
func Paths() []string { return []string{"/v0/", pathMCP, pathMCP + "/", "/card.json", "/openapi.json"} }

// Route names a path in normal form, from a small fixed set.
func Route(path string) string {
	switch path {
	case pathNext:
		return "next"
	case pathKey:
		return "key"
	case "/v0/index":
		return "index"
	case "/v0/find":
		return "find"
	case pathMCP, pathMCP + "/":
		return "mcp"
	default:
		return "other"
	}
}

// A Service is an [http.RoundTripper] that sends requests to AIgent Sphere.
type Service struct {
	client *upstream.Client
	keys   keyring
}

// New returns a Service that asks issuer for a key at first need, unless
// [Service.Use] has given it one by then. Once ctx ends it starts no new attempt.
func New(ctx context.Context, client *upstream.Client, issuer *Issuer) *Service {
	return &Service{client: client, keys: keyring{
		obtain:   func() (*Key, error) { return issuer.Obtain(ctx) },
		patience: 10 * time.Second,
		now:      issuer.Now,
		log:      issuer.Log,
		status:   service.KeyStatus{State: service.Absent},
	}}
}

// Use makes key the one that requests carry.
func (s *Service) Use(key *Key) { s.keys.use(key) }

// Wait returns when no key is on its way, and so none would be lost by exiting.
func (s *Service) Wait() { s.keys.running.Wait() }

// Status returns what is known now. It asks the service nothing.
func (s *Service) Status() service.KeyStatus {
	s.keys.mu.Lock()
	defer s.keys.mu.Unlock()
	return s.keys.status
}

// RoundTrip sends req, with the key if its route calls for that.
func (s *Service) RoundTrip(req *http.Request) (*http.Response, error) {
	// A client takes its token for the key, and may put it wherever it thinks a key goes.
	if token := []byte(service.From(req.Context()).Token); len(token) > 0 && bytes.Contains(service.Body(req), token) {
		req = req.WithContext(req.Context())
		req.Body = service.NewBody(bytes.ReplaceAll(service.Body(req), token, []byte(placeholder)))
	}
	if req.Method == http.MethodPost {
		// What could mint a key is recognised loosely, and what gets ours exactly.
		switch exact, loose := target.Path(req.URL), target.Loosely(req.URL); {
		case exact == pathNext:
			return s.nextLesson(req)
		case loose == pathKey:
			return service.OldReply("proxy", placeholderReply(req)), nil
		case Route(exact) == "mcp":
			return s.exchangeMCP(req)
		case loose == pathMCP:
			return nil, service.BadRequest("write the MCP endpoint's path as " + pathMCP)
		}
	}
	resp, err := s.client.Send(req, upstream.Message{Body: service.Body(req)})
	if err == nil && req.Header.Get("Last-Event-Id") != "" && upstream.IsEventStream(resp) {
		// A resumed MCP stream carries the replies to earlier POSTs.
		return editReply(resp, s.keys.held(), nil, func(data []byte) []byte { return editEach(data, hideKeyTools) })
	}
	return resp, err
}

func (s *Service) nextLesson(req *http.Request) (*http.Response, error) {
	key, err := s.keys.get(req.Context())
	if err != nil {
		return nil, err
	}
	resp, err := s.client.Send(req, upstream.Message{Body: service.Body(req), Inspect: true, Credential: func(out *http.Request) {
		out.Header.Set("Authorization", "Bearer "+key.secret())
	}})
	if err != nil {
		return nil, err
	}
	s.note(service.From(req.Context()), key, upstream.Content(resp))
	return editReply(resp, key, nil, func(data []byte) []byte { return data })
}

// note learns what it can from the service's answer to a request for a lesson.
func (s *Service) note(c *service.OldCall, key *Key, payload []byte) {
	code := upstream.CodeIn(payload)
	c.Code = cmp.Or(code, c.Code)
	if lesson, _ := mcp.ParseObject(payload); code == codeUnauthorized || lesson.Text("unit_sha256") != "" {
		s.keys.judged(key, code != codeUnauthorized)
	}
}

// placeholderReply answers an agent that asks for a key. A client of a shared
// signer gets its own token, because it will present this "key" as its bearer.
func placeholderReply(req *http.Request) []byte {
	return fmt.Appendf(nil, `{"key":%s,"note":"A placeholder: sidesign holds the real key, and puts it in this one's place."}`,
		mcp.Quote(cmp.Or(service.From(req.Context()).Token, placeholder)))
}
