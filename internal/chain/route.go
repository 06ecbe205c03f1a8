package chain

import "net/http"

// A Route is what a service makes of a request's method and path.
type Route struct {
	// Name labels the route in the metrics. It comes from a small fixed set.
	Name string

	Kind Kind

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

// A Kind marks the routes that some step treats apart from the rest.
type Kind string

// The kinds of route. All but Plain are POSTs.
const (
	Plain     Kind = ""
	Recall    Kind = "recall"    // asks for a lesson about a tool call
	Calibrate Kind = "calibrate" // asks for a verdict on a tool call
	Lesson    Kind = "lesson"    // takes a lesson from a daily budget
	Check     Kind = "check"     // asks the guard whether a tool call may run
	MCP       Kind = "mcp"       // carries JSON-RPC, so errors must have that shape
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
