package app

import (
	"context"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/listen"
	"sidesign/internal/sandbox"
)

// ServeSandbox serves the offline services themselves, with no proxy in front, until ctx ends.
func ServeSandbox(ctx context.Context, s Settings) error {
	l, err := listen.Open("SIDESIGN_LISTEN", s.Listen)
	if err != nil {
		return err
	}
	offline := sandbox.New(sandbox.Options{Quotas: s.Quotas})
	server := listen.PlainServer(offline, s.Log)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	kid, key := offline.ReceiptKey()
	s.Log.Info("listening", zap.String("listen", listen.Describe(l.Addr())), zap.String("serving", "the offline services"),
		zap.Bool("quotas", s.Quotas), zap.String("receipt_key", kid+"="+hex.EncodeToString(key)))

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = server.Shutdown(ctx) // Nothing that it holds outlives it.
		return nil
	}
}

// enterSandbox points the app at offline services of its own and at a throwaway
// state directory, so that no real key is read, used or written.
func (a *App) enterSandbox() error {
	s := &a.settings
	dir, err := a.tempDir()
	if err != nil {
		return err
	}
	s.StateDir, s.AchromatKeyFile, s.KeyPassphraseFile, s.AIgentKeyFile = dir, "", "", ""
	s.SSHAgentKeyFile = ""

	offline := sandbox.New(sandbox.Options{Quotas: s.Quotas})
	a.sandbox = offline
	for setting, handler := range map[*string]http.Handler{&s.AchromatURL: offline.Achromat(), &s.AIgentURL: offline} {
		if parseOrigin(*setting) == nil {
			continue
		}
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		server := listen.PlainServer(handler, s.Log)
		a.onClose(func() { _ = server.Close() })
		go func() { _ = server.Serve(l) }() // It retries by itself whatever can be retried.
		*setting = "http://" + l.Addr().String()
	}
	return nil
}

// tempDir returns a directory that lasts as long as the App.
func (a *App) tempDir() (string, error) {
	dir, err := os.MkdirTemp("", "sidesign-")
	if err != nil {
		return "", fmt.Errorf("no place for throwaway files: %w; set TMPDIR to a writable directory", err)
	}
	a.onClose(func() { _ = os.RemoveAll(dir) })
	return dir, nil
}
