package app

import (
	"sidesign/internal/achromat/receipt"
	"sidesign/internal/service"
)

// screening is the App's part for the screen and the receipt check.
type screening struct {
	receiptKeys receipt.Keys
}

// openScreen reads the settings of the screen and the receipt check.
func (a *App) openScreen() (err error) {
	if a.receiptKeys, err = receipt.ParseKeys(a.settings.ReceiptKeys); err != nil {
		return SettingsError{err}
	}
	if a.sandbox != nil {
		kid, key := a.sandbox.ReceiptKey()
		a.receiptKeys[kid] = key
	}
	return nil
}

func (a *App) screenStep() service.Step { return service.Pass{} }

func (a *App) receiptStep() service.Step {
	if a.identity == nil {
		return service.Pass{}
	}
	return receipt.NewStep(a.receiptKeys, a.identity.Now, a.metrics)
}
