package app

import (
	"sidesign/internal/achromat/receipt"
	"sidesign/internal/service"
)

// screening is the App's part for the screen.
type screening struct{}

func (a *App) openScreen() error { return nil }

func (a *App) screenStep() service.Step { return service.Pass{} }

func (a *App) receiptStep() service.Step { return receipt.Step{} }
