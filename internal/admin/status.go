package admin

import (
	"context"

	"sidesign/internal/achromat/cache"
	"sidesign/internal/achromat/quota"
	"sidesign/internal/service"
)

// Status is the body of /status.
type Status struct {
	Version  string `json:"version"`
	Ready    bool   `json:"ready"`
	Draining bool   `json:"draining"`
	Sandbox  bool   `json:"sandbox"`
	Listen   string `json:"listen"`

	// Services are those that are on. The two that sidesign was released with
	// also stand under their own names.
	Services []Service `json:"services"`
	Achromat *Service  `json:"achromat,omitempty"`
	AIgent   *Service  `json:"aigent,omitempty"`

	// ReloadErrors says, for each kind of file that has gone bad, why its old content is still in use.
	ReloadErrors map[string]string `json:"reload_errors,omitempty"`

	*quota.Status               // nil when Achromat is off
	Cache         *cache.Status `json:"cache,omitempty"` // nil when off
}

// A Service is one service's part of a [Status].
type Service struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	URL   string `json:"url"`
	service.Status
}

// AddService adds svc to the status, which is ready only if svc is.
func (s *Status) AddService(svc Service) {
	s.Services, s.Ready = append(s.Services, svc), s.Ready && svc.Ready
	switch svc.Name {
	case "achromat":
		s.Achromat = &svc
	case "aigent":
		s.AIgent = &svc
	}
}

// A Source is the process that the admin listener reports on.
type Source interface {
	// Status returns at once, without the quotas.
	Status() Status

	// AddQuotas may wait for Valkey, and so is never called for a probe.
	AddQuotas(ctx context.Context, status *Status)
}
