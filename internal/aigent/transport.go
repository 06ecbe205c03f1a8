package aigent

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/net/upstream"
	"sidesign/internal/screen/redact"
	"sidesign/internal/text/rawjson"
)

const (
	codeUnauthorized = "UNAUTHORIZED"
	codeRateLimited  = "RATE_LIMITED"
)

// A Transport sends agents' requests to AIgent Sphere, with the key where that is wanted.
type Transport struct {
	client  *upstream.Client
	fetcher *KeyFetcher
	keys    keyring

	// keyHeader is the header that repeats next_lesson's key: nil until the
	// service's tools have been seen, and "" if it wants none.
	keyHeader atomic.Pointer[string]
}

// NewTransport returns a Transport that asks fetcher for a key at first need, unless
// [Transport.Use] has given it one by then. Once ctx ends it starts no new attempt.
func NewTransport(ctx context.Context, client *upstream.Client, fetcher *KeyFetcher) *Transport {
	return &Transport{client: client, fetcher: fetcher, keys: keyring{
		obtain:  func() (*Key, error) { return fetcher.Obtain(ctx) },
		maxWait: 10 * time.Second,
		now:     fetcher.Now,
		log:     fetcher.Log,
		status:  chain.KeyStatus{State: chain.Absent},
	}}
}

// Use makes key the one that requests carry.
func (t *Transport) Use(key *Key) { t.keys.use(key) }

// Key returns the key in use, or nil.
func (t *Transport) Key() *Key { return t.keys.held() }

// Secret returns the key in use, for the screen to look for. It is "" while there is none.
func (t *Transport) Secret() string {
	if key := t.keys.held(); key != nil {
		return key.secret()
	}
	return ""
}

// Wait returns when no key is on its way, and so none would be lost by exiting.
func (t *Transport) Wait() { t.keys.running.Wait() }

// Status returns what is known of the key. It never holds up readiness, since
// it is not fetched until an agent needs it.
func (t *Transport) Status() chain.KeyReport {
	t.keys.mu.Lock()
	defer t.keys.mu.Unlock()
	return chain.KeyReport{KeyStatus: t.keys.status, Ready: true}
}

// Handle implements [chain.Handler]. Wherever the service quotes the key, the
// agent gets the placeholder.
func (t *Transport) Handle(ctx context.Context, req *chain.Request) (*chain.Reply, error) {
	// A client takes its token for the key, and may put it wherever it thinks a key goes.
	redact.Token(req)
	reply, err := t.exchange(ctx, req)
	if err != nil {
		return nil, err
	}
	return t.keys.secrets.Hide(reply, req.Method)
}

func (t *Transport) exchange(ctx context.Context, req *chain.Request) (*chain.Reply, error) {
	msg := upstream.MessageFor(req)
	// Every reply is searched for the key, and only one that is read here is read within the timeout.
	opensStream := req.Route.Name == routeMCP && req.Method == http.MethodGet
	msg.Buffer = !opensStream
	switch {
	case req.Route.Kind == Lesson:
		return t.nextLesson(ctx, msg)
	case req.Route.Kind == chain.MCP:
		return t.exchangeMCP(ctx, req, msg)
	case req.Route.Name == routeKey && req.Method == http.MethodPost:
		return chain.OwnReply(chain.FromProxy, placeholderReply(req.Principal)), nil
	}
	reply, err := t.client.Send(ctx, msg)
	if err == nil && req.Header.Get("Last-Event-Id") != "" && reply.IsEventStream() {
		// A resumed MCP stream carries the replies to earlier POSTs.
		err = editReply(reply, nil, func(data []byte) []byte { return editEach(data, hideKeyTools) })
	}
	return reply, err
}

func (t *Transport) nextLesson(ctx context.Context, msg upstream.Message) (*chain.Reply, error) {
	key, err := t.keys.get(ctx)
	if err != nil {
		return nil, err
	}
	msg.Credential = key
	reply, err := t.client.Send(ctx, msg)
	if err != nil {
		return nil, err
	}
	t.learnFrom(reply.Content, reply, key)
	return reply, nil
}

// learnFrom reads the service's answer to a request for a lesson, which is part
// of reply: it gives the reply its code, and tells whether the key is good.
func (t *Transport) learnFrom(answer []byte, reply *chain.Reply, key *Key) {
	code := chain.CodeIn(answer)
	reply.Code = cmp.Or(code, reply.Code)
	if lesson, _ := rawjson.ParseObject(answer); code == codeUnauthorized || lesson.Text("unit_sha256") != "" {
		t.keys.recordAnswer(key, code != codeUnauthorized)
	}
}
