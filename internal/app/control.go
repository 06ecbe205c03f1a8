package app

import "sidesign/internal/service"

func (a *App) sandboxControlStep() service.Step { return service.Pass{} }
