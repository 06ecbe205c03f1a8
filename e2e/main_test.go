//go:build unix

// Package e2e tests the built program over real sockets.
package e2e

import (
	"flag"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

const (
	pathMe        = "/api/v1/agents/me"
	pathChallenge = "/api/v1/agents/challenge"
	pathRegister  = "/api/v1/agents/register"
	pathRecall    = "/api/v1/recall"
	pathCalibrate = "/api/v1/calibrate"
	pathKey       = "/v0/key"
	pathNext      = "/v0/tablet/next"
)

func TestMain(m *testing.M) {
	// Most tests wait for a process of their own, so the number of cores is too low a default.
	_ = flag.Set("test.parallel", "4")
	testkit.Main(m)
}

// sidecar starts the services and a proxy with more settings, and waits for its registration.
func sidecar(t *testing.T, settings ...string) (*testkit.Process, *testkit.Services) {
	t.Helper()
	services := testkit.NewServices(t, sandbox.Options{})
	return testkit.Start(t, services.Env().With(settings...)).WaitForState(chain.Confirmed), services
}
