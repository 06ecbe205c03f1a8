package app

import (
	"context"

	"sidesign/config"
	"sidesign/internal/achromat"
	"sidesign/internal/achromat/receipt"
	"sidesign/internal/audit"
	"sidesign/internal/chain"
	"sidesign/internal/screen"
	"sidesign/signer"
)

// newChain lists the steps of every request, from top to bottom. Its reply comes
// back from bottom to top. After the last step comes the Transport of its service.
func (a *App) newChain() chain.Handler {
	if a.Mode == config.Relay {
		return chain.Chain()
	}
	return chain.Chain(
		a.startAudit(),
		chain.Authorise{},
		sandboxControl{a},
		screen.NewStep(&a.screen, screen.Mode(a.Screen), a.metrics),
	)
}

// achromatChain is Achromat's Transport: its own steps, and then the signature.
func (a *App) achromatChain() chain.Handler {
	var auditCalibration chain.Step
	if a.audit != nil {
		auditCalibration = a.audit.CalibrationStep()
	}
	checkReceipt := a.receiptStep()
	return chain.HandlerFunc(func(ctx context.Context, req *chain.Request) (*chain.Reply, error) {
		s := a.session.Load()
		return chain.Before(s.achromat,
			achromat.NoteResult{},
			s.cacheStep(),
			s.quota,
			auditCalibration,
			checkReceipt,
		).Handle(ctx, req)
	})
}

// startAudit starts the audit file, if there is one, and returns the step that sees every outcome.
func (a *App) startAudit() chain.Step {
	if a.audit == nil {
		return nil
	}
	key := func() signer.Signer { return a.session.Load().keeper.Key() }
	a.audit.Start(audit.Options{Key: key, Grace: a.ShutdownTimeout, Log: a.Log, Metrics: a.metrics})
	// Registered late, so that it runs while the key and the connections are still there.
	a.onClose(func() { a.lostRecords = a.audit.Close() })
	return a.audit.OutcomeStep()
}

func (a *App) receiptStep() chain.Step {
	return receipt.NewStep(receipt.Options{
		Keys: a.receiptKeys, Require: a.Receipts != "report", Relay: a.Mode == config.Relay, Metrics: a.metrics,
		// The settings allow plain http only for loopback. The built-in sandbox signs, so it is held to the real service's rule.
		StandIn: a.Mode == config.Signer && a.Achromat.Scheme == "http",
	})
}
