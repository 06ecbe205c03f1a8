// Package chain holds what the steps of the chain and the services at its end share.
//
// A [Request] is an agent's call, understood once: who makes it, where it goes and
// what it says. It passes each [Step] of a [Chain] in turn, and then the Transport
// of its [Service], which adds the credential. What comes back is a [Reply], or
// an [Error] that sidesign answers with in the service's place.
package chain

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"sidesign/internal/net/target"
)

// A Service is somewhere that requests can go. It is all that the rest of the
// program knows of that place: its protocol stays in the package that makes the value.
type Service struct {
	// Name labels the service, and /NAME/… reaches it less that prefix.
	Name string

	// Title is what people call it.
	Title string

	// Hosts reach it through the forward proxy, as do Origin's host and port.
	Hosts []string

	// Paths reach it as they are. One that ends in a slash stands for all below it.
	Paths []string

	// PublicPath answers a GET with JSON, needs no credential and costs nothing.
	PublicPath string

	// Route classifies a request whose target is in normal form.
	Route func(method string, target *url.URL) Route

	// Permit returns the refusal of a request that a client's rules do not allow, or nil.
	// A service that has none is closed to clients.
	Permit func(*Request) error
	// RetryAfter, if set, reads the wait in a reply of a service that does not only use the header.
	RetryAfter func(*Reply) time.Duration
	// RefusesCall lists the codes of a 401 or 403 that do not mean a refused key.
	RefusesCall []string

	// ErrorBody, if set, puts sidesign's own errors in the shape that the service promises.
	ErrorBody func(*Error) []byte

	// Screening says what the screen reads of a request. Its zero value is everything.
	Screening Screening

	// Tools are the calls that sidesign offers over MCP while the service is on.
	Tools []Tool

	// Origin is where Transport sends requests. It is nil while the service is off.
	Origin *url.URL

	// Transport takes the service's own steps, adds the credential and sends the request. It is nil while the service is off.
	Transport Handler

	// Key says what is known now of the credential, and asks the service nothing. It is nil unless this process holds one.
	Key func() KeyReport
}

// Screening is what the screen needs to know of a service.
type Screening struct {
	// Fields, unless it is nil, are the only fields and parameters in which agents send their own words.
	Fields []string
	// AllowsPersonalData leaves only credentials to be refused.
	AllowsPersonalData bool
}

// On reports whether requests can be sent to the service.
func (s *Service) On() bool { return s.Transport != nil }

// A List is the services of one process. The last gets the paths that none claims.
type List []*Service

// Named returns the service with the given name, or nil.
func (l List) Named(name string) *Service {
	for _, s := range l {
		if s.Name == name {
			return s
		}
	}
	return nil
}

// ForPath returns the service that a path in normal form belongs to, and the
// path to send it.
func (l List) ForPath(path string) (*Service, string) {
	first, rest, _ := strings.Cut(path[1:], "/")
	for _, s := range l {
		if first == s.Name {
			return s, "/" + rest
		}
		if slices.ContainsFunc(s.Paths, func(p string) bool {
			return p == path || strings.HasSuffix(p, "/") && strings.HasPrefix(path, p)
		}) {
			return s, path
		}
	}
	return l[len(l)-1], path
}

// Hosts returns every host name that leads to one of the services, in order.
func (l List) Hosts() []string {
	var hosts []string
	for _, s := range l {
		hosts = append(hosts, s.Hosts...)
		if s.Origin != nil {
			hosts = append(hosts, target.Hostname(s.Origin.Host))
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
