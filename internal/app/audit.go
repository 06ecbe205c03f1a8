package app

import "sidesign/internal/service"

// auditing is the App's part for the audit file.
type auditing struct{}

func (a *App) openAudit() error { return nil }

// auditSteps returns the step that sees every outcome, and the one that stands
// just before a calibration is sent.
func (a *App) auditSteps() (outer, inner service.Step) { return service.Pass{}, service.Pass{} }

// reopenAudit follows a rotation of the file.
func (a *App) reopenAudit() {}
