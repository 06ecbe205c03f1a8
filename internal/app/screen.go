package app

import (
	"errors"
	"fmt"
	"os"

	"sidesign/internal/screen"
	"sidesign/internal/service"
)

// openScreen reads the settings of the screen.
func (a *App) openScreen() error {
	if err := errors.Join(a.openPatterns(), a.openReceiptKeys()); err != nil {
		return SettingsError{err}
	}
	return nil
}

// openPatterns reads the patterns file, now and whenever it changes.
func (a *App) openPatterns() error {
	path := a.settings.ScreenPatternsFile
	if path == "" {
		return nil
	}
	if screen.Mode(a.settings.Screen) == screen.Off || a.settings.IsRelay() {
		a.settings.Log.Warn("SIDESIGN_SCREEN_PATTERNS_FILE refuses nothing here, since the screen is off or is the signer's")
		return nil
	}
	return a.files.Add("screen_patterns", func() error {
		data, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("SIDESIGN_SCREEN_PATTERNS_FILE: %w; correct the path", err)
		}
		patterns, err := screen.ParsePatterns(data)
		if err != nil {
			return fmt.Errorf("SIDESIGN_SCREEN_PATTERNS_FILE: %s, %w", path, err)
		}
		if len(patterns) == 0 {
			a.settings.Log.Warn("SIDESIGN_SCREEN_PATTERNS_FILE has no patterns, so only the built-in kinds are refused")
		}
		a.screen.SetPatterns(patterns)
		return nil
	}, path)
}

func (a *App) screenStep() service.Step {
	if a.aigent != nil {
		a.screen.AIgentKey = a.aigent.Secret
	}
	return screen.NewStep(&a.screen, screen.Mode(a.settings.Screen), a.metrics)
}
