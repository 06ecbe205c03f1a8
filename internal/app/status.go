package app

import (
	"context"
	"net/http"
	"slices"

	"sidesign/config"
	"sidesign/internal/chain"
	"sidesign/internal/fleet/clients"
	"sidesign/internal/fleet/issuer"
	"sidesign/internal/net/listen"
	"sidesign/internal/observe/admin"
)

func (s *Server) adminHandler() http.Handler {
	return admin.NewHandler(admin.Options{Source: s, Metrics: s.metrics, Addr: s.AdminAddr(), AllowedHosts: s.AllowedHosts})
}

// Status implements [admin.Source].
func (s *Server) Status() admin.Status {
	status := admin.Status{
		Version: s.Version, Draining: s.draining.Load(), Sandbox: s.Mode == config.Sandbox,
		Listen: listen.Describe(s.Addr()), ReloadErrors: s.files.Errors(),
	}
	if s.relay != nil {
		status.Signer = new(s.relay.Status())
	}
	status.Ready = !status.Draining
	for _, svc := range slices.Backward(s.services) { // The last is the main one, and is shown first.
		if svc.Origin == nil { // It is off, or is sidesign's own.
			continue
		}
		part := admin.Service{Name: svc.Name, Title: svc.Title, URL: svc.Origin.String()}
		if svc.Key != nil {
			part.Status = svc.Key()
			part.SSHAgent = s.agent != nil && part.PublicKey != ""
		}
		status.AddService(part, s.recorder.Contacts(svc.Name))
	}
	status.TLS = s.TLSValidity()
	if s.clients != nil {
		status.Clients = new(len(s.clients.File().Names()))
	}
	if s.clients != nil && s.clients.Issuer != nil {
		status.Issuer = new(s.clients.Issuer.Status())
		// A signer that could admit nobody must not replace one that can. An outside issuer's outage
		// does not hold up one that has other clients.
		file := s.clients.File()
		isNeeded := s.OIDCIssuer == issuer.Kubernetes || !file.Uses(clients.HashLabel) && !file.Uses(clients.TLSLabel)
		status.Ready = status.Ready && (!isNeeded || !status.Issuer.FetchedAt.IsZero())
	}
	if s.audit != nil {
		status.Audit = new(s.audit.Status())
	}
	if s.authority != nil {
		if err := s.authority.CheckDates(); err != nil {
			status.CAError, status.CAFault = err.Error(), chain.FaultOf(err)
		}
	}
	if cache := s.session.Load().cache.Load(); cache != nil {
		status.Cache = new(cache.Status())
	}
	return status
}

// AddDetails implements [admin.Source].
func (s *Server) AddDetails(ctx context.Context, status *admin.Status) {
	status.Calls = s.recorder.Calls()
	if quota := s.session.Load().quota; quota != nil {
		status.Status = new(quota.Status(ctx))
	}
}
