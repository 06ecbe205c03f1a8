package chain

import "net/http"

// A Route is what a service makes of a request's method and path.
type Route struct {
	// Name labels the route in the metrics. It comes from a small fixed set.
	Name string

	Kind    Kind
	Carries Payload

	// Keyed says that the service wants its credential here.
	Keyed bool

	// StaysHere says that the request cannot leave this machine, so it needs no screening.
	StaysHere bool

	// MaxBody, unless it is zero, is the route's own limit on a body.
	MaxBody int

	// Access says who may use the route, and Refusal is what the others are told.
	Access  Access
	Refusal *Error
}

// A Kind marks the routes that a service's own steps treat apart from the rest. Each service names its own.
type Kind string

// The kinds that the chain knows. All kinds but Plain are POSTs.
const (
	Plain Kind = ""
	MCP   Kind = "mcp" // carries JSON-RPC, so errors must have that shape
)

// A Payload is what a route's body is about, as far as the steps of all services must know.
type Payload int

// The payloads.
const (
	OtherPayload Payload = iota
	CallToLookUp         // a tool call of which the service uses the keys alone, so twice does no harm
	CallToJudge          // a tool call whose values the service judges and keeps
	UnmaskedCall         // a tool call that still has its private values, and never leaves
)

// IfPost returns k for a POST, and Plain for any other method.
func (k Kind) IfPost(method string) Kind {
	if method != http.MethodPost {
		return Plain
	}
	return k
}

// Access is who may use a route.
type Access int

// The levels of access.
const (
	Everyone  Access = iota
	NoClients        // only the agents of a sidesign that is not shared
	Nobody
)
