package app

import (
	"errors"

	"sidesign/internal/audit"
	"sidesign/internal/service"
)

func (a *App) openAudit() (err error) {
	if a.settings.AuditFile != "" {
		a.audit, err = audit.Open(a.settings.AuditFile, a.settings.Sandbox)
	}
	if errors.Is(err, audit.ErrWrongKind) {
		return SettingsError{err}
	}
	return err
}

// auditSteps starts the audit file. It returns the step that sees every outcome,
// and the one that stands just before a calibration is sent.
func (a *App) auditSteps() (outer, inner service.Step) {
	if a.audit == nil {
		return service.Pass{}, service.Pass{}
	}
	a.audit.Start(audit.Options{
		Key: a.identity.Key, Grace: a.settings.ShutdownTimeout, Log: a.settings.Log, Metrics: a.metrics,
		HoldsSecret: a.screen.HoldsCredential,
	})
	a.onClose(a.audit.Close) // Registered late, so that it runs while the key and the connections are still there.
	return a.audit.Outer(), a.audit.Inner()
}

// reopenAudit follows a rotation of the file.
func (a *App) reopenAudit() {
	if a.audit != nil {
		a.audit.Reopen()
	}
}
