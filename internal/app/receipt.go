package app

import (
	"strings"

	"sidesign/internal/achromat/receipt"
	"sidesign/internal/service"
)

func (a *App) openReceiptKeys() (err error) {
	a.receiptKeys, err = receipt.ParseKeys(a.settings.ReceiptKeys)
	if err == nil && a.sandbox != nil {
		kid, key := a.sandbox.ReceiptKey()
		a.receiptKeys[kid] = key
	}
	return err
}

func (a *App) receiptStep() service.Step {
	s := &a.settings
	if s.AchromatURL == "" {
		return service.Pass{}
	}
	return receipt.NewStep(receipt.Options{
		Keys: a.receiptKeys, Require: s.Receipts != "report", Relay: s.IsRelay(), Metrics: a.metrics,
		// The settings allow plain http only for loopback. The built-in sandbox signs, so it is held to the real service's rule.
		StandIn: strings.HasPrefix(s.AchromatURL, "http://") && !s.Sandbox && !s.IsRelay(),
	})
}
