package app

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"sidesign/internal/achromat"
	"sidesign/internal/achromat/screen"
	"sidesign/internal/service"
)

// screening is the App's part for the screen.
type screening struct {
	screen     *screen.Step
	screenMode screen.Mode
	patterns   atomic.Pointer[screen.Patterns]
}

// openScreen reads the settings of the screen.
func (a *App) openScreen() error {
	var badMode error
	a.screenMode, badMode = screen.ParseMode(a.settings.Screen)
	if err := errors.Join(badMode, a.openPatterns(), a.openReceiptKeys()); err != nil {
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
	if a.screenMode == screen.Off || a.settings.IsRelay() {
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
		a.patterns.Store(&patterns)
		return nil
	}, path)
}

func (a *App) screenStep() service.Step {
	opts := screen.Options{Service: achromat.Name, Mode: a.screenMode, Patterns: &a.patterns, Metrics: a.metrics}
	if a.aigent != nil {
		opts.AIgentKey = a.aigent.Secret
	}
	a.screen = screen.NewStep(opts)
	return a.screen
}

// holdsCredential is for what must keep no secret even while the screen is off.
func (a *App) holdsCredential(req *service.Request) bool { return a.screen.HoldsCredential(req) }
