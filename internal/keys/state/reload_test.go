package state

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestAFailedReloadIsLoggedOnceAndTriedUntilItWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.InfoLevel)
		r, path, loads := NewWatcher(zap.New(core)), filepath.Join(t.TempDir(), "clients"), 0
		if err := r.Add("clients", func() error {
			if loads++; loads > 1 && loads < 5 {
				return errors.New("permission denied")
			}
			return nil
		}, path); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		go r.Run(t.Context())
		time.Sleep(time.Minute)
		if logs.FilterLevelExact(zap.ErrorLevel).Len() != 1 || logs.FilterMessage("reloaded").Len() != 1 || len(r.Errors()) != 0 {
			t.Errorf("logged %v, and %v is left", logs.All(), r.Errors())
		}
	})
}
