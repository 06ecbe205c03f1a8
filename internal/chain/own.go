package chain

import (
	"context"
	"net/url"
)

// Own is the name of the service that sidesign itself answers for.
const Own = "sidesign"

// An Endpoint is one of the things that sidesign itself serves, below /sidesign.
type Endpoint interface {
	// Route returns the route of a request, and whether the request is for this endpoint.
	Route(method string, target *url.URL) (_ Route, ok bool)
	Handler
}

// OwnService returns the service that answers with the given endpoints. The last also answers for the paths that
// none has. As a service it is behind the listener's authentication and limits, and in the log.
func OwnService(endpoints ...Endpoint) *Service {
	find := func(method string, target *url.URL) (Endpoint, Route) {
		for _, e := range endpoints {
			if route, ok := e.Route(method, target); ok {
				return e, route
			}
		}
		return endpoints[len(endpoints)-1], Route{Name: "other", StaysHere: true}
	}
	return &Service{
		Name: Own, Title: Own,
		Route: func(method string, target *url.URL) Route {
			_, route := find(method, target)
			return route
		},
		Transport: HandlerFunc(func(ctx context.Context, req *Request) (*Reply, error) {
			e, _ := find(req.Method, req.URL)
			return e.Handle(ctx, req)
		}),
		Permit: func(*Request) error { return nil }, // Each request that an endpoint makes is authorised by itself.
	}
}

// A Backend takes the requests that are made within the process, and records them. Its replies come buffered.
type Backend interface {
	Handler
	Services() List
}
