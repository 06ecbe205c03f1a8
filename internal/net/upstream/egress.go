package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"go.uber.org/zap"
	"golang.org/x/net/http/httpproxy"
)

const connectTimeout = 10 * time.Second

// ErrLoop is the cause of a refused connection to one of our own listeners.
var ErrLoop = errors.New("that address is sidesign's own listener")

// Listeners are TCP addresses on which sidesign listens.
type Listeners []netip.AddrPort

// NewTransport returns the transport of every outgoing connection. It honours the environment's proxy settings
// and refuses to dial own. A proxy setting that names one of own or siblings is
// ignored with a warning: it was meant for the agents that share the environment.
func NewTransport(ctx context.Context, own, siblings Listeners, log *zap.Logger) *http.Transport {
	proxyFor := proxySettings(ctx, slices.Concat(own, siblings), log).ProxyFunc()

	dialer := &net.Dialer{Timeout: connectTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		// Judged after name resolution, so that no alias gets past.
		if addr, err := netip.ParseAddrPort(address); err == nil && own.contain(addr) {
			return ErrLoop
		}
		return nil
	}}
	return &http.Transport{
		Proxy: func(req *http.Request) (*url.URL, error) {
			via, err := proxyFor(req.URL)
			if req.URL.Scheme == "https" || via != nil && via.Scheme == "https" {
				UseFallbackRoots()
			}
			return via, err
		},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			return timed(conn), err
		},
		TLSClientConfig:        &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(16)},
		TLSHandshakeTimeout:    connectTimeout,
		ForceAttemptHTTP2:      true, // A custom dialer would turn it off.
		DisableCompression:     true, // Bodies pass unchanged.
		MaxIdleConnsPerHost:    1024,
		MaxIdleConns:           1024,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: 256 << 10,
		HTTP2: &http.HTTP2Config{
			SendPingTimeout: pingAfter, PingTimeout: pingTimeout,
			// By default a stream that nobody reads holds 4 MiB. The connection's own
			// buffer stays large, or a few stalled streams would block the rest.
			MaxReceiveBufferPerStream: 64 << 10,
		},
	}
}

// proxySettings reads the environment as curl does: ALL_PROXY stands in for a
// variable that is unset.
func proxySettings(ctx context.Context, ours Listeners, log *zap.Logger) *httpproxy.Config {
	settings := httpproxy.FromEnvironment()
	all := cmp.Or(os.Getenv("ALL_PROXY"), os.Getenv("all_proxy"))
	for name, value := range map[string]*string{"HTTP_PROXY": &settings.HTTPProxy, "HTTPS_PROXY": &settings.HTTPSProxy,
		"ALL_PROXY": &all} {
		if proxy := parseProxy(*value); proxy != nil && ours.Include(ctx, proxy) {
			log.Warn(name + " names sidesign itself and is ignored; set it for the agent alone")
			*value = ""
		}
	}
	if proxy := parseProxy(all); proxy != nil && proxy.Scheme != "http" && proxy.Scheme != "https" && !isSOCKS(proxy) {
		log.Warn("ALL_PROXY is ignored, because its scheme is not http, https, socks5 or socks5h")
		all = ""
	}
	settings.HTTPProxy, settings.HTTPSProxy = cmp.Or(settings.HTTPProxy, all), cmp.Or(settings.HTTPSProxy, all)
	return settings
}

// parseProxy reads a proxy variable by the rules that will be applied to it.
func parseProxy(value string) *url.URL {
	proxy, _ := (&httpproxy.Config{HTTPSProxy: value}).ProxyFunc()(&url.URL{Scheme: "https", Host: "host.invalid"})
	return proxy
}

// Include reports whether u's host and port lead to one of the listeners.
func (l Listeners) Include(ctx context.Context, u *url.URL) bool {
	port, err := strconv.ParseUint(Port(u), 10, 16)
	if err != nil || !slices.ContainsFunc(l, func(own netip.AddrPort) bool { return own.Port() == uint16(port) }) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", u.Hostname()) // What does not resolve is not us.
	return slices.ContainsFunc(ips, func(ip netip.Addr) bool { return l.contain(netip.AddrPortFrom(ip, uint16(port))) })
}

func (l Listeners) contain(addr netip.AddrPort) bool {
	ip := addr.Addr().Unmap().WithZone("")
	return slices.ContainsFunc(l, func(own netip.AddrPort) bool {
		bound := own.Addr().Unmap().WithZone("")
		return own.Port() == addr.Port() && (ip == bound || ip.IsUnspecified() || bound.IsUnspecified() && isLocal(ip))
	})
}

func isLocal(ip netip.Addr) bool {
	addrs, _ := net.InterfaceAddrs() // Without the list, loopback is still known.
	return ip.IsLoopback() || slices.ContainsFunc(addrs, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr() == ip
	})
}

// Port returns u's port, or its scheme's default.
func Port(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	case isSOCKS(u):
		return "1080"
	default:
		return "80"
	}
}

func isSOCKS(via *url.URL) bool { return via.Scheme == "socks5" || via.Scheme == "socks5h" }
