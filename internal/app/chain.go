package app

import (
	"sidesign/internal/achromat/receipt"
	"sidesign/internal/authorise"
	"sidesign/internal/service"
)

// newChain writes out the way of a request, from top to bottom. Its reply comes
// back from bottom to top. After the last step comes the service's own transport,
// which adds the credential.
func (a *App) newChain() (service.Handler, error) {
	steps := []service.Step{
		authorise.Step{},
		a.cacheStep(),
		a.quotaStep(),
		receipt.Step{},
	}
	return service.Chain(steps...), nil
}
