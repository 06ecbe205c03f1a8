package app

import (
	"sidesign/internal/authorise"
	"sidesign/internal/service"
)

// newChain writes out the way of a request, from top to bottom. Its reply comes
// back from bottom to top. After the last step comes the service's own transport,
// which adds the credential.
func (a *App) newChain() service.Handler {
	if a.settings.IsRelay() {
		return service.Chain(a.receiptStep()) // Every other step is the signer's to take.
	}
	auditOutcome, auditCalibration := a.auditSteps()
	return service.Chain(
		auditOutcome,
		authorise.Step{},
		a.sandboxControlStep(),
		a.screenStep(),
		a.cacheStep(),
		a.quotaStep(),
		auditCalibration,
		a.receiptStep(),
	)
}
