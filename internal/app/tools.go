package app

import "sidesign/internal/service"

// ownServices returns what sidesign serves by itself, beside the services.
func (a *App) ownServices() service.List { return nil }
