package proxy

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sidesign/internal/chain"
	"sidesign/internal/net/listen"
	"sidesign/internal/net/target"
	"sidesign/internal/net/upstream"
)

// route puts the target into normal form and picks the service: by host for a
// forward-proxy client, and otherwise by path. It picks none for another host.
func (s *Server) route(e *exchange) error {
	var named []*chain.Service
	if e.proxied {
		var err error
		if named, err = s.routeHost(e); err != nil || len(named) == 0 {
			return err
		}
		e.Service = named[0]
		if err := listen.CheckSite(e.in); err != nil {
			return err
		}
		if e.in.Method == http.MethodConnect {
			return nil
		}
	}

	// From RequestURI, because one odd byte makes URL.EscapedPath turn %2F into a slash.
	raw := e.in.RequestURI
	if e.in.URL.IsAbs() {
		_, raw, _ = strings.Cut(raw, "://")
		raw = "/" + raw[strings.IndexAny(raw+"/", "/?#"):]
	}
	if !strings.HasPrefix(raw, "/") {
		return chain.BadRequest("the request target must be a path that starts with /", "")
	}
	path, query := target.Normalize(raw)

	// One origin can stand for both services, as a sandbox's does. Then only the path can tell.
	if len(named) != 1 {
		var rest string
		e.Service, rest = s.opts.Services.ForPath(path)
		e.prefixed, path = rest != path, rest
	}
	e.Request = e.Service.NewRequest(e.Principal, e.in.Method, target.URL(path, query))
	e.Request.TraceID = chain.TraceID(e.in.Header["Traceparent"]...)
	if len(named) == 1 {
		e.Request.Host = target.Hostname(e.in.Host)
	} else if host := e.in.Header.Get("Sidesign-Host"); slices.Contains(e.Service.Hosts, host) {
		e.Request.Host = host // A relay passes on the name by which its agent asked.
	}
	return nil
}

// routeHost returns the services that a forward-proxy request names. None means
// another host, which may be tunnelled to.
func (s *Server) routeHost(e *exchange) ([]*chain.Service, error) {
	if s.opts.Intercept == nil {
		return nil, chain.Forbidden("sidesign is not a forward proxy here", "give the agent its address as the base URL, "+
			"or set SIDESIGN_FORWARD_PROXY=true")
	}
	authority := e.in.URL
	if e.conn.tunnel != nil {
		authority = e.conn.tunnel.authority
		inner := &url.URL{Host: e.in.Host}
		if e.in.Method == http.MethodConnect || target.Hostname(inner.Host) != target.Hostname(authority.Host) ||
			inner.Port() != "" && inner.Port() != upstream.Port(authority) {
			return nil, chain.Forbidden(fmt.Sprintf("this tunnel leads only to %.100q", authority.Host),
				fmt.Sprintf("open another for %.100q", inner.Host))
		}
	}

	name := target.Hostname(authority.Host)
	var byName, byOrigin []*chain.Service
	for _, svc := range s.opts.Services {
		if slices.Contains(svc.Hosts, name) {
			byName = append(byName, svc)
		}
		if origin := svc.Origin; origin != nil && name == target.Hostname(origin.Host) &&
			upstream.Port(authority) == upstream.Port(origin) {
			byOrigin = append(byOrigin, svc)
		}
	}
	switch {
	case byName != nil:
		return byName, nil
	case name == "":
		return nil, chain.BadRequest("the request names no host", "")
	case byOrigin == nil && s.opts.Tunnel == nil:
		return nil, chain.Forbidden(fmt.Sprintf("%.100q is neither service", authority.Host),
			"add it to the agent's NO_PROXY, or set SIDESIGN_OTHER_HOSTS=tunnel")
	}
	return byOrigin, nil
}

// isOwn reports whether u names this listener. An agent that has our address as
// both its base URL and its HTTP_PROXY sends such URLs.
func (s *Server) isOwn(u *url.URL) bool {
	addr, ok := s.listener.Addr().(*net.TCPAddr)
	return ok && u.Port() == strconv.Itoa(addr.Port) && (target.IsLoopback(u.Hostname()) || u.Hostname() == addr.IP.String())
}

// localize turns a Location on the service's own origin into one that leads
// back to that service through the proxy.
func (s *Server) localize(e *exchange, location string) string {
	u, err := url.Parse(location)
	if err != nil {
		return location
	}
	origin := e.Service.Origin
	absolute := (u.Scheme == "" || u.Scheme == origin.Scheme) && target.Host(origin.Scheme, u.Host) == origin.Host
	if rooted := u.Scheme == "" && u.Host == "" && strings.HasPrefix(u.Path, "/"); !absolute && !rooted {
		return location
	}
	path, _ := target.Normalize("/" + u.EscapedPath())
	if svc, rest := s.opts.Services.ForPath(path); e.prefixed || e.Request.Host == "" && (svc != e.Service || rest != path) {
		path = "/" + e.Service.Name + path
	}
	local := target.URL(path, u.RawQuery)
	local.Fragment, local.RawFragment = u.Fragment, u.RawFragment
	return local.String()
}
