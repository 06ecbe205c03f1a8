package app

import (
	"context"
	"net/http"
	"slices"

	"sidesign/internal/admin"
	"sidesign/internal/listen"
)

func (s *Server) adminHandler() http.Handler {
	return admin.NewHandler(admin.Options{Source: s, Metrics: s.metrics, Addr: s.AdminAddr(), AllowedHosts: s.settings.AllowedHosts})
}

// Status implements [admin.Source].
func (s *Server) Status() admin.Status {
	status := admin.Status{
		Version: s.settings.Version, Draining: s.draining.Load(), Sandbox: s.settings.Sandbox,
		Listen: listen.Describe(s.Addr()), ReloadErrors: s.files.Errors(), Signer: s.SignerStatus(),
	}
	status.Ready = !status.Draining
	for _, svc := range slices.Backward(s.services) { // The last is the main one, and is shown first.
		if svc.Origin == nil { // It is off, or is sidesign's own.
			continue
		}
		part := admin.Service{Name: svc.Name, Title: svc.Title, URL: svc.Origin.String()}
		if svc.Key != nil {
			part.Status = svc.Key.Status()
			part.SSHAgent = s.agent != nil && part.PublicKey != ""
		}
		status.AddService(part, s.recorder.Contacts(svc.Name))
	}
	if s.clients != nil && s.clients.Issuer != nil {
		status.Issuer = new(s.clients.Issuer.Status())
	}
	if s.audit != nil {
		status.Audit = new(s.audit.Status())
	}
	if err := s.CAFault(); err != nil {
		status.CAError = err.Error()
	}
	if s.cache != nil {
		status.Cache = new(s.cache.Status())
	}
	return status
}

// AddDetails implements [admin.Source].
func (s *Server) AddDetails(ctx context.Context, status *admin.Status) {
	status.Calls = s.recorder.Calls()
	if s.quota != nil {
		status.Status = new(s.quota.Status(ctx))
	}
}
