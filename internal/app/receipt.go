package app

import (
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
	if a.identity == nil {
		return service.Pass{}
	}
	return receipt.NewStep(a.receiptKeys, a.metrics)
}
