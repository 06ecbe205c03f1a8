// Package achromat is the proxy's side of Achromat Machine Operational Memory:
// which routes are open, which are signed, and keeping the key registered.
package achromat

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/service"
	"sidesign/internal/target"
	"sidesign/internal/upstream"
	"sidesign/signer"
)

// Host is where the real service lives.
const Host = "mom.achromat.ai"

// Options configure a [Service].
type Options struct {
	Client       *upstream.Client
	Ref          string   // attribution tag for registrations
	AllowedPaths []string // prefixes that are open whatever the other rules say
	Log          *zap.Logger
}

// A Service is an [http.RoundTripper] that sends requests to Achromat under the
// identity given to [Service.Use].
type Service struct {
	opts     Options
	clock    clock
	patience time.Duration // how long a request waits for a registration

	current atomic.Pointer[identity]
	running sync.WaitGroup

	mu   sync.Mutex // guards next, and stores to current
	next *identity  // a key that is to replace current once it is confirmed
}

// New returns a Service with no identity yet.
func New(opts Options) *Service {
	return &Service{opts: opts, clock: clock{raw: time.Now, after: time.After}, patience: 10 * time.Second}
}

// Use makes key the identity, and keeps it registered until ctx ends. A key that
// may be working stays in use until the new one is confirmed.
func (s *Service) Use(ctx context.Context, key *signer.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		if s.next.key.PublicKey() == key.PublicKey() {
			return
		}
		s.next.stop()
		s.next = nil
	}
	current := s.current.Load()
	if current != nil && current.key.PublicKey() == key.PublicKey() {
		return
	}

	id := s.start(ctx, key)
	if current != nil && current.view().mayWork() {
		s.next = id
	} else {
		s.replace(id)
	}
}

func (s *Service) start(ctx context.Context, key *signer.Key) *identity {
	ctx, stop := context.WithCancel(ctx)
	id := newIdentity(s, key, stop)
	s.running.Go(func() { id.maintain(ctx) })
	return id
}

// confirmed is told of each identity that the service has accepted.
func (s *Service) confirmed(id *identity) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == id {
		s.next = nil
		s.replace(id)
	}
}

func (s *Service) replace(id *identity) {
	if old := s.current.Swap(id); old != nil {
		old.stop()
		id.log.Info("switched to the new Achromat key", zap.Stringer("old_public_key", old.key))
	}
}

// Wait returns when the work begun by Use has stopped.
func (s *Service) Wait() { s.running.Wait() }

// Key returns the key in use.
func (s *Service) Key() *signer.Key { return s.current.Load().key }

// Now returns the time by the service's clock.
func (s *Service) Now() time.Time { return s.clock.now() }

// Status describes the identity.
type Status struct {
	service.KeyStatus
	PublicKey          string  `json:"public_key"`
	ClockOffsetSeconds float64 `json:"clock_offset_seconds"`

	// Next is a new key that has yet to be confirmed.
	Next *Status `json:"next,omitempty"`

	// Ready is whether the first check has ended without showing the key to be unregistered.
	Ready bool `json:"-"`
}

// Status returns what is known now. It asks the service nothing.
func (s *Service) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.current.Load().status()
	if s.next != nil {
		status.Next = new(s.next.status())
	}
	return status
}

// RoundTrip sends req, signed if its route calls for that.
func (s *Service) RoundTrip(req *http.Request) (*http.Response, error) {
	c, route := service.From(req.Context()), Route(target.Path(req.URL))
	if err := s.permit(req.URL, route, c.Client != ""); err != nil {
		return nil, err
	}
	msg := upstream.Message{Body: service.Body(req)}
	if !isSigned(req, route) {
		if route == routeRegister {
			s.opts.Log.Warn("an agent is registering a key of its own: sidesign signs with its own key, " +
				"so that one goes unused and spends one of the network's ten registrations a day")
		}
		return s.opts.Client.Send(req, msg)
	}
	if route != routeCalibrate {
		return s.sendSigned(req, msg)
	}

	digest := sha256.Sum256(msg.Body)
	c.Audit.BodySHA256 = hex.EncodeToString(digest[:])
	msg.Credential = func(signed *http.Request) { c.Audit.Nonce = signed.Header.Get("Achromat-Nonce") }
	resp, err := s.sendSigned(req, msg)
	if err == nil {
		upstream.Watch(resp, func(content []byte) {
			var reply struct {
				Verdict   string `json:"verdict"`
				ReceiptID string `json:"receipt_id"`
			}
			_ = json.Unmarshal(content, &reply) // A reply without a verdict leaves them empty.
			c.Audit.Verdict, c.Audit.ReceiptID = reply.Verdict, reply.ReceiptID
		})
	}
	return resp, err
}
