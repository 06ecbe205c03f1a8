package app

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"sidesign/internal/achromat"
	"sidesign/internal/chain"
	"sidesign/internal/keys/state"
	"sidesign/internal/net/listen"
	"sidesign/internal/net/target"
	"sidesign/internal/sandbox"
)

// tempDir returns a directory that lasts as long as the App.
func (a *App) tempDir() (string, error) {
	dir, err := os.MkdirTemp("", "sidesign-")
	if err != nil {
		return "", fmt.Errorf("no place for throwaway files: %w; set TMPDIR to a writable directory", err)
	}
	a.onClose(func() { _ = os.RemoveAll(dir) })
	return dir, nil
}

// enterSandbox points the app at offline services of its own and at a throwaway
// state directory, so that no real key is read, used or written.
func (a *App) enterSandbox() error {
	dir, err := a.tempDir()
	if err != nil {
		return err
	}
	a.stateDir = state.Dir(dir)
	offline := sandbox.New(sandbox.Options{Quotas: a.Quotas})
	kid, key := offline.ReceiptKey()
	a.receiptKeys[kid] = key
	for origin, handler := range map[**url.URL]http.Handler{&a.achromatURL: offline.Achromat(), &a.aigentURL: offline} {
		if *origin == nil {
			continue
		}
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		server := listen.PlainServer(handler, a.Log)
		a.onClose(func() { _ = server.Close() })
		go func() { _ = server.Serve(l) }() // It retries by itself whatever can be retried.
		*origin = &url.URL{Scheme: "http", Host: l.Addr().String()}
	}
	return nil
}

// sandboxControl keeps a test's control requests from leaving the machine, and
// has the App forget what they make untrue.
type sandboxControl struct{ *App }

// Handle implements [chain.Step].
func (c sandboxControl) Handle(ctx context.Context, req *chain.Request, next chain.Handler) (*chain.Reply, error) {
	if req.Service.Name != achromat.Name || req.HasCall() || !req.Reaches("/sandbox") {
		return next.Handle(ctx, req)
	}
	if !target.IsLoopback(req.Service.Origin.Hostname()) {
		return nil, chain.Forbidden("the /sandbox routes are for a sandbox on this machine, so nothing was sent; " +
			"start sidesign with --sandbox, or give SIDESIGN_ACHROMAT_URL the loopback address of `sidesign sandbox`")
	}
	req.Route.StaysHere = true
	reply, err := next.Handle(ctx, req)
	if err != nil || req.Method != http.MethodPost || reply.StatusCode != http.StatusOK ||
		reply.Header.Get(chain.SourceHeader) != "sandbox" {
		return reply, err
	}
	// What is built again leaves Valkey alone, since that still has what the sandbox has forgotten.
	switch target.Loosely(req.URL) {
	case "/sandbox/reset":
		c.withSession(c.startAfresh)
	case "/sandbox/lessons", "/sandbox/faults": // A cached reply would hide what the test has just staged.
		c.withSession(func(s *session) { c.startCache(s, nil) })
	}
	return reply, nil
}

// startAfresh replaces a session with one that has the same keys, and has heard nothing else.
func (a *App) startAfresh(old *session) {
	s := a.newSession()
	s.keeper.Use(s.ctx, old.keeper.Key())
	if s.aigent != nil && target.IsLoopback(a.aigentURL.Hostname()) {
		a.NewIssuer().ForgetWait()
	}
	if s.aigent != nil && old.aigent.Key() != nil {
		s.aigent.Use(old.aigent.Key())
	}
	a.startAchromatSteps(s, nil)
	for deadline := time.Now().Add(time.Second); !s.keeper.Status().Ready && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond) // So that no probe sees the process as starting again.
	}
	a.session.Store(s)
	old.close()
}
