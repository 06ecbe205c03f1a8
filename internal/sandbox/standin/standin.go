// Package standin is sidesign's own side of a sandbox. It puts the offline services
// in the real ones' place, and passes on the requests by which a test controls them.
package standin

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"

	"go.uber.org/zap"

	"sidesign/internal/app/setup"
	"sidesign/internal/net/listen"
	"sidesign/internal/sandbox"
)

// Services are the offline services on loopback ports, with a throwaway state directory. Close them after use.
type Services struct {
	// Plan leads to them, so that no real key is read, used or written.
	Plan setup.Plan

	servers []*http.Server
}

// Start starts a stand-in for each service that is on in the plan.
func Start(plan setup.Plan, log *zap.Logger) (_ *Services, err error) {
	plan.Plan, plan.EvaluatorKeys = new(*plan.Plan), maps.Clone(plan.EvaluatorKeys)
	if plan.StateDir, err = os.MkdirTemp("", "sidesign-"); err != nil {
		return nil, fmt.Errorf("no place for throwaway files: %w; set TMPDIR to a writable directory", err)
	}
	s, offline := &Services{Plan: plan}, sandbox.New(sandbox.Options{Quotas: plan.Quotas})
	kid, key := offline.ReceiptKey()
	plan.EvaluatorKeys[kid] = key
	if plan.Achromat != nil {
		plan.Achromat, err = s.serve(offline.Achromat(), log)
	}
	if plan.AIgent != nil && err == nil {
		plan.AIgent, err = s.serve(offline, log)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Services) serve(handler http.Handler, log *zap.Logger) (*url.URL, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := listen.PlainServer(handler, log)
	s.servers = append(s.servers, server)
	go func() { _ = server.Serve(l) }() // It retries by itself whatever can be retried.
	return &url.URL{Scheme: "http", Host: l.Addr().String()}, nil
}

// Close stops the services, and removes the state directory.
func (s *Services) Close() {
	for _, server := range s.servers {
		_ = server.Close()
	}
	_ = os.RemoveAll(s.Plan.StateDir)
}
