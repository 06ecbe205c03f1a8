package app

import (
	"context"
	"slices"

	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/doctor"
	"sidesign/internal/service"
)

// A backend is a service, with the way to turn it on.
type backend struct {
	*service.Service
	urlVariable string

	// connect sets the service's Transport and Key. It is not called for a service that is off.
	connect func(*App, *service.Service) error

	// diagnoseKey adds to the doctor's report on a service that it has, or has not, reached.
	diagnoseKey func(a *App, ctx context.Context, r *doctor.Report, reached bool)
}

// backends is the one list of services. Achromat is last because it gets the
// paths that no other claims, and so that no registration begins in a start
// that then fails.
func (s *Settings) backends() []backend {
	return []backend{
		{aigent.Describe(s.aigentOrigin()), "SIDESIGN_AIGENT_URL", (*App).connectAIgent, (*App).diagnoseAIgentKey},
		{achromat.Describe(s.achromatOrigin(), s.AllowedPaths), "SIDESIGN_ACHROMAT_URL", (*App).connectAchromat, (*App).diagnoseAchromatKey},
	}
}

// hosts returns the host names that the forward proxy answers for.
func (s *Settings) hosts() []string {
	list := append(service.List{}, s.MoreServices...)
	for _, b := range s.backends() {
		list = append(list, b.Service)
	}
	return list.Hosts()
}

func (a *App) connectServices() error {
	a.services = slices.Concat(a.ownServices(), a.settings.MoreServices)
	for _, b := range a.settings.backends() {
		if a.settings.IsRelay() {
			b.connect = (*App).connectRelay
		}
		if b.Origin != nil {
			if err := b.connect(a, b.Service); err != nil {
				return err
			}
		}
		a.services = append(a.services, b.Service)
	}
	return nil
}
