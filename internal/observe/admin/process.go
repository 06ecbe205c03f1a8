package admin

import (
	"context"
	"slices"
	"sync/atomic"

	"sidesign/internal/achromat/session"
	"sidesign/internal/audit"
	"sidesign/internal/chain"
	"sidesign/internal/fleet/clients"
	"sidesign/internal/fleet/relay"
	"sidesign/internal/keys/ca"
	"sidesign/internal/keys/state"
	"sidesign/internal/net/tlsfiles"
	"sidesign/internal/observe/traffic"
)

// A Process is the parts of a running sidesign that the status reports on.
type Process struct {
	Version, Listen string
	Sandbox         bool
	KeyInSSHAgent   bool
	ClusterIsIssuer bool // the clients' tokens come from the cluster that it runs in

	Services chain.List
	Traffic  *traffic.Recorder
	Files    *state.Watcher
	Draining *atomic.Bool

	// Each of these is nil unless it is in use.
	Achromat  *session.Session
	Relay     *relay.Transport
	Clients   *clients.Registry
	TLS       *tlsfiles.Files
	Audit     *audit.Log
	Authority *ca.Authority
}

// status returns at once, without the quotas and the calls.
func (p *Process) status() Status {
	status := Status{
		Version: p.Version, Draining: p.Draining.Load(), Sandbox: p.Sandbox,
		Listen: p.Listen, ReloadErrors: p.Files.Errors(), TLS: p.TLS.Validity(),
	}
	status.Ready = !status.Draining
	if p.Relay != nil {
		status.Signer = new(p.Relay.Status())
	}
	p.addServices(&status)
	if p.Clients != nil {
		p.addClients(&status)
	}
	if p.Audit != nil {
		status.Audit = new(p.Audit.Status())
	}
	if p.Authority != nil {
		if err := p.Authority.CheckDates(); err != nil {
			status.CAError, status.CAFault = err.Error(), chain.FaultOf(err)
		}
	}
	if p.Achromat != nil {
		status.Cache = p.Achromat.CacheStatus()
	}
	return status
}

func (p *Process) addServices(status *Status) {
	for _, svc := range slices.Backward(p.Services) { // The last is the main one, and is shown first.
		if svc.Origin == nil { // It is off, or is sidesign's own.
			continue
		}
		part := Service{Name: svc.Name, Title: svc.Title, URL: svc.Origin.String()}
		if svc.Key != nil {
			part.KeyReport = svc.Key()
			part.SSHAgent = p.KeyInSSHAgent && part.PublicKey != ""
		}
		status.addService(part, p.Traffic.Contacts(svc.Name), p.Traffic.Overdue(svc.Name))
	}
}

func (p *Process) addClients(status *Status) {
	file := p.Clients.File()
	status.Clients = new(len(file.Names()))
	if p.Clients.Issuer == nil {
		return
	}
	status.Issuer = new(p.Clients.Issuer.Status())
	// A signer that could admit nobody must not replace one that can. An outside issuer's outage
	// does not hold up a signer that has other clients.
	isNeeded := p.ClusterIsIssuer || !file.Uses(clients.HashLabel) && !file.Uses(clients.TLSLabel)
	status.Ready = status.Ready && (!isNeeded || !status.Issuer.FetchedAt.IsZero())
}

// addDetails adds the quotas and the calls. It may wait for Valkey, and so is never called for a probe.
func (p *Process) addDetails(ctx context.Context, status *Status) {
	status.Calls = p.Traffic.Calls()
	status.StoppedCalls, status.StoppedCallsSince = p.Traffic.StoppedCalls()
	if p.Achromat != nil {
		status.Usage = new(p.Achromat.QuotaStatus(ctx))
	}
}
