package app

import (
	"slices"

	"sidesign/config"
	"sidesign/internal/audit"
	"sidesign/internal/chain"
	"sidesign/internal/guard"
	"sidesign/internal/mcp/server"
	"sidesign/internal/sandbox/standin"
	"sidesign/internal/screen"
)

// connect gives the services their keys, and builds the chain.
func (a *App) connect() error {
	if err := a.connectServices(); err != nil {
		return err
	}
	record, auditOutcome := a.traffic.InProcess(), a.startAudit()
	opts := a.guarding
	opts.Backend, opts.Screen, opts.Metrics, opts.Witnesses = a, a.inputs.Screen, a.metrics, []chain.Step{record, auditOutcome}
	opts.Rules = a.inputs.Rules.InForce
	if file := a.inputs.Audit; file != nil {
		opts.Audit = file.Commit
	}
	if clients := a.inputs.Clients; clients != nil {
		opts.Clients = func() []string { return clients.File().Names() }
	}
	if a.relay != nil && a.settings.Achromat != nil {
		opts.Signer = a.relay
	}
	a.Guard = guard.New(opts)
	a.chain = a.newChain(auditOutcome)
	a.inProcess = chain.Before(a.chain, record)

	a.Tools = server.New(a, a.settings.Version)
	a.services = slices.Insert(a.services, 0, chain.OwnService(a.Guard, a.Tools.Endpoint()))

	if clients := a.inputs.Clients; clients != nil && clients.Issuer != nil {
		go clients.Issuer.Run(a.ctx)
	}
	go a.inputs.Watcher.Run(a.ctx)
	return nil
}

// newChain lists the steps of every request, from top to bottom. Its reply comes
// back from bottom to top. After the last step comes the Transport of its service.
func (a *App) newChain(auditOutcome chain.Step) chain.Handler {
	if a.settings.Mode == config.Relay {
		return chain.Chain(standin.OnReset(a.Guard.Restart))
	}
	return chain.Chain(
		auditOutcome,
		chain.Authorise{},
		standin.OnReset(a.Guard.Restart),
		standin.Control{Achromat: a.achromat, AIgent: a.aigent},
		screen.NewStep(a.inputs.Screen, screen.Mode(a.settings.Screen), a.metrics),
	)
}

// startAudit starts the audit file, if there is one, and returns the step that sees every outcome.
func (a *App) startAudit() chain.Step {
	file, s := a.inputs.Audit, a.settings
	if file == nil {
		return nil
	}
	file.Start(audit.Options{Key: a.achromat.Key, Grace: s.ShutdownTimeout, Log: s.Log, Metrics: a.metrics})
	// Registered late, so that it runs while the key and the connections are still there.
	a.onClose(func() { a.lostRecords = file.Close() })
	return file.OutcomeStep()
}
