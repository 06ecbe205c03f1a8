// Package keys says where a plan's keys live: in the state directory (package state), in files that the settings
// name, in ssh-agent (sshagent), or with a shared signer. The start, the doctor and the key commands all ask it.
package keys

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"time"

	"go.uber.org/zap"

	"sidesign/config"
	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/keys/ca"
	"sidesign/internal/keys/sshagent"
	"sidesign/internal/keys/state"
	"sidesign/internal/net/upstream"
)

// A Home is where the keys live, with the way to the services that give them. Close it after use.
type Home struct {
	// Egress makes every outgoing connection, and UserAgent is the name by which sidesign calls others.
	Egress    *http.Transport
	UserAgent string

	plan  *config.Plan
	log   *zap.Logger
	agent *sshagent.Agent // nil unless the Achromat key is in one
}

// NewHome returns the Home of a plan's keys, and owns egress. It reads and creates nothing.
func NewHome(plan *config.Plan, egress *http.Transport, version string, log *zap.Logger) *Home {
	h := &Home{Egress: egress, UserAgent: "sidesign/" + version, plan: plan, log: log}
	if plan.SSHAgentKeyFile != "" {
		h.agent = sshagent.New(plan.SSHAgentSocket)
	}
	return h
}

// NewHomeBesideProxy is [NewHome] for a command that may run beside a proxy. Its requests do
// not go through that proxy, which would answer for its own key instead of a new one.
func NewHomeBesideProxy(ctx context.Context, plan *config.Plan, version string, log *zap.Logger) *Home {
	var siblings upstream.Listeners
	if addr, err := net.ResolveTCPAddr("tcp", plan.Listen); err == nil {
		if addr.IP == nil {
			addr.IP = net.IPv6unspecified
		}
		siblings = append(siblings, addr.AddrPort())
	}
	return NewHome(plan, upstream.NewTransport(ctx, nil, siblings, log), version, log)
}

// Close ends the connections.
func (h *Home) Close() {
	h.Egress.CloseIdleConnections()
	if h.agent != nil {
		h.agent.Close()
	}
}

// Dir returns the state directory.
func (h *Home) Dir() (state.Dir, error) {
	if h.plan.StateDir == "" {
		return "", config.SettingErrorf("SIDESIGN_STATE_DIR", "this user has no config directory; name a directory to keep the keys in")
	}
	return state.Dir(h.plan.StateDir), nil
}

// AchromatKey returns where the identity is.
func (h *Home) AchromatKey() (achromat.KeySource, error) {
	p := h.plan
	source := achromat.KeySource{Path: cmp.Or(p.SSHAgentKeyFile, p.AchromatKeyFile), PassphraseFile: p.KeyPassphraseFile, Agent: h.agent}
	if source.Path != "" {
		return source, nil
	}
	dir, err := h.Dir()
	source.Path, source.Dir, source.AdoptFrom = dir.Path(achromat.KeyFile), dir, p.AdoptKeyFile
	return source, err
}

// AIgentKeyPath returns where AIgent Sphere's key is, or will be.
func (h *Home) AIgentKeyPath() string {
	return cmp.Or(h.plan.AIgentKeyFile, state.Dir(h.plan.StateDir).Path(aigent.KeyFile))
}

// NewKeeper returns a keeper of the Achromat identity, which has no key yet.
func (h *Home) NewKeeper() *achromat.Keeper {
	p := h.plan
	return achromat.NewKeeper(achromat.Options{
		Client: h.NewClient(p.Achromat, p.UpstreamTimeout), Ref: p.AchromatRef, Log: h.log,
		Dir: state.Dir(p.StateDir), Lazy: p.MakesOneCall,
	})
}

// NewKeyFetcher returns what gets a key from AIgent Sphere.
func (h *Home) NewKeyFetcher() *aigent.KeyFetcher {
	// However short the agents' timeout is, hanging up on this request throws a key away.
	client := h.NewClient(h.plan.AIgent, max(h.plan.UpstreamTimeout, time.Minute))
	return &aigent.KeyFetcher{Dir: state.Dir(h.plan.StateDir), Client: client, Log: h.log, Now: time.Now}
}

// NewClient returns a client of a service.
func (h *Home) NewClient(origin *url.URL, timeout time.Duration) *upstream.Client {
	return upstream.NewClient(origin, upstream.Options{Transport: h.Egress, Timeout: timeout, UserAgent: h.UserAgent})
}

// OpenCA returns the state directory's CA for the given hosts, which it creates if there is none.
func (h *Home) OpenCA(hosts []string) (*ca.Authority, error) {
	dir, err := h.Dir()
	if err != nil {
		return nil, err
	}
	if h.plan.Mode == config.Sandbox {
		return ca.OpenSandbox(dir, hosts, time.Now)
	}
	return ca.Open(dir, hosts, time.Now)
}
