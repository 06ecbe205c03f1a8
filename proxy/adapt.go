package proxy

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"

	"sidesign/internal/service"
	"sidesign/internal/target"
)

// adapt returns s in the form that the listener takes.
func (s Service) adapt() *service.Service {
	adapted := &service.Service{Name: s.Name, Paths: s.Paths, Hosts: []string{s.Host}, Origin: s.Origin, Route: s.route}
	if s.Origin != nil {
		adapted.Transport = roundTripper{s.Transport}
	}
	return adapted
}

func (s Service) route(method string, u *url.URL) service.Route {
	route := service.Route{Name: s.Route(target.Path(u))}
	if u.Path == "/mcp" || u.Path == "/mcp/" {
		route.Kind = service.MCP.IfPost(method)
	}
	return route
}

type roundTripper struct{ http.RoundTripper }

func (t roundTripper) Handle(ctx context.Context, req *service.Request) (*service.Reply, error) {
	if _, ok := req.Header["User-Agent"]; !ok {
		req.Header["User-Agent"] = nil // Or net/http would add its own.
	}
	out := http.Request{
		Method: req.Method, URL: req.URL, Header: req.Header,
		Body: io.NopCloser(bytes.NewReader(req.Body)), ContentLength: int64(len(req.Body)),
	}
	resp, err := t.RoundTrip(out.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	return &service.Reply{Response: resp}, nil
}

// tokens is [Options.Authenticate] in the form that the listener takes.
type tokens func(token string) (client string, ok bool)

func (lookup tokens) Authenticate(_ context.Context, credential service.Credential) (service.Principal, error) {
	if credential.Token != "" { // If not, it is a certificate.
		if client, ok := lookup(credential.Token); ok {
			return service.Client(client, credential.Token), nil
		}
	}
	return service.Principal{}, errors.New("unknown token")
}

func (lookup tokens) Recognises(token string) bool {
	_, ok := lookup(token)
	return ok
}
