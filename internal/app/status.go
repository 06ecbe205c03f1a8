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
		Listen: listen.Describe(s.Addr()), ReloadErrors: s.files.Errors(),
	}
	status.Ready = !status.Draining
	for _, svc := range slices.Backward(s.services) { // The last is the main one, and is shown first.
		if svc.Key != nil {
			status.AddService(admin.Service{Name: svc.Name, Title: svc.Title, URL: svc.Origin.String(), Status: svc.Key.Status()})
		}
	}
	if s.cache != nil {
		status.Cache = new(s.cache.Status())
	}
	return status
}

// AddQuotas implements [admin.Source].
func (s *Server) AddQuotas(ctx context.Context, status *admin.Status) {
	if s.quota != nil {
		status.Status = new(s.quota.Status(ctx))
	}
}
