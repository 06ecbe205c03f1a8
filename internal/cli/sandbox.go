package cli

import (
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/sandbox"
)

// sandbox serves the offline services themselves, with no proxy in front.
func (c *command) sandbox(ctx context.Context) error {
	quotas := c.flags.Bool("quotas", false, "")
	if err := c.parse(0); err != nil {
		return err
	}
	s, err := load(nil)
	if err != nil {
		return err
	}
	l, err := listen("SIDESIGN_LISTEN", s.Listen)
	if err != nil {
		return err
	}
	server := plainServer(sandbox.New(sandbox.Options{Quotas: *quotas}), s.log)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	s.log.Info("listening", zap.String("listen", describe(l.Addr())), zap.String("serving", "the offline services"), zap.Bool("quotas", *quotas))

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
func (a *app) enterSandbox() error {
	dir, err := tempDir()
	if err != nil {
		return err
	}
	a.onRelease(func() { _ = os.RemoveAll(dir) })
	a.StateDir, a.AchromatKeyFile, a.KeyPassphraseFile, a.AIgentKeyFile = dir, "", "", ""

	server := plainServer(sandbox.New(sandbox.Options{}), a.log)
	a.onRelease(func() { _ = server.Close() })
	for _, setting := range []*string{&a.AchromatURL, &a.AIgentURL} {
		if *setting == "" {
			continue
		}
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		go a.watch(func() error { return server.Serve(l) })
		*setting = "http://" + l.Addr().String()
	}
	return nil
}

func tempDir() (string, error) {
	dir, err := os.MkdirTemp("", "sidesign-")
	if err != nil {
		return "", fmt.Errorf("no place for throwaway files: %w; set TMPDIR to a writable directory", err)
	}
	return dir, nil
}
