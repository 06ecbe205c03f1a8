package listen

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"sidesign/internal/chain"
	"sidesign/internal/net/target"
)

// IsLoopback reports whether addr is a TCP address that only this machine can reach.
func IsLoopback(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

// CheckHost refuses a request whose Host is not a name of the listener at addr. A web page
// that has pointed its own DNS name at this machine sends such a request.
// The allowed names are in lower case.
func CheckHost(r *http.Request, addr net.Addr, allowed []string) error {
	name := target.Hostname(r.Host)
	if addr.Network() == "unix" || target.IsLoopback(name) || slices.Contains(allowed, name) {
		return nil // No browser reaches a Unix socket.
	}
	if _, err := netip.ParseAddr(name); err == nil && !IsLoopback(addr) {
		return nil // No DNS record can be behind an address.
	}
	return chain.Forbidden(fmt.Sprintf("the Host %.100q is not this listener's", r.Host),
		"use localhost, or list the name in SIDESIGN_ALLOWED_HOSTS")
}

// CheckSite refuses a request that a browser sent on behalf of another site,
// whatever its method: a GET would be signed too.
func CheckSite(r *http.Request) error {
	site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
	if (site == "" || site == "same-origin" || site == "none") && (origin == "" || isOrigin(origin, r.Host)) {
		return nil
	}
	return chain.Forbidden("a web page of another site may not call sidesign", "call it from the agent's own process")
}

// IsFollowedLink reports whether a browser is opening r in a tab of its own, as
// when a person follows a link. The site that has the link cannot read the reply,
// so a page that changes nothing may be served to it in spite of [CheckSite].
func IsFollowedLink(r *http.Request) bool {
	return r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Mode") == "navigate" &&
		r.Header.Get("Sec-Fetch-Dest") == "document"
}

func isOrigin(origin, host string) bool {
	u, err := url.Parse(origin)
	return err == nil && u.Host != "" && strings.EqualFold(u.Host, host)
}
