package doctor

import (
	"context"
	"net"
	"net/netip"

	"sidesign/internal/net/listen"
	"sidesign/internal/observe/admin"
)

// checkListener says who holds the listen address, if anyone does. A sidesign is
// known by the status at the admin address, which is "" if that is off.
func (r *Report) checkListener(ctx context.Context, setting, adminSetting string) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	network, address := listen.Split(setting)
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return
	}
	_ = conn.Close()
	if adminSetting != "" {
		if _, status, err := admin.Fetch(ctx, adminSetting); err == nil && accepts(status.Listen, conn.RemoteAddr()) {
			r.Add("listener", OK, "sidesign %s is running on %s; `sidesign status` says how it is doing", status.Version, setting)
			return
		}
	}
	r.Add("listener", Warn, "%s is in use; unless that is the sidesign that you mean, stop it or set SIDESIGN_LISTEN", setting)
}

// accepts reports whether a listener, as the status describes it, takes the connections to addr.
func accepts(listener string, addr net.Addr) bool {
	if at, err := netip.ParseAddrPort(listener); err == nil && at.Addr().IsUnspecified() {
		tcp, ok := addr.(*net.TCPAddr)
		return ok && tcp.Port == int(at.Port())
	}
	return listener == listen.Describe(addr)
}
