package chain

import (
	"crypto/x509"
	"slices"
)

// A Principal is whoever makes a request. The zero value is an agent of a
// sidesign that has no clients, and so trusts whoever can reach it.
type Principal struct {
	// IsClient says that the caller has proved to be the client called Name.
	IsClient bool
	Name     string
	Rules    Rules
	Workload

	// Credential is what it proved that with.
	Credential
}

// A Workload is which of a client's many callers this is, as its token or certificate says.
type Workload struct{ Subject, Pod string }

// A Credential is one thing that a caller presents to say who it is.
type Credential struct {
	Token       string            // a secret
	Certificate *x509.Certificate // whose chain the listener has verified
	Authority   *x509.Certificate // at which that chain ends
}

// Rules are what a client may do. The zero value allows everything.
type Rules struct {
	Allow   []Permission // nil for all
	Domains []string     // the subjects that its tool calls may have; nil for all

	Weight     int // of its part of each quota; zero counts as 1
	MaxPercent int // of each quota; zero for no cap
}

// A Permission is something that a client's rules can withhold. Each service names its own, as the clients file spells them.
type Permission string

// Allows reports whether the rules grant p.
func (r Rules) Allows(p Permission) bool { return r.Allow == nil || slices.Contains(r.Allow, p) }
