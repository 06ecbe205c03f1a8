package signer_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
	"sidesign/signer"
)

func registered(t *testing.T) (*signer.Transport, *testkit.Services) {
	services, key := testkit.NewServices(t, sandbox.Options{}), signer.GenerateKey()
	if err := register(services.URL, key); err != nil {
		t.Fatal(err)
	}
	return &signer.Transport{Key: key}, services
}

func TestTheServiceAcceptsTargetsThatItsParserWouldAlter(t *testing.T) {
	transport, services := registered(t)
	for _, target := range []string{"//api/v1/x/../agents/me?", "/api/v1/%61gents/me?q=it's&r=café", `/api/v1/agents\me?a=%7e`} {
		testkit.DoVia(t, transport, http.MethodGet, services.URL+target, "").OK()
	}
	testkit.DoVia(t, transport, http.MethodGet, services.URL+"/api/v1/a%2Fb|c", "").Want(http.StatusNotFound, "")
	testkit.Equal(t, "target", services.Last("").RequestURI, "/api/v1/a%2Fb%7Cc")
}

func TestABodyOfUnknownLengthIsSignedAndTheRequestLeftAlone(t *testing.T) {
	transport, services := registered(t)
	req, _ := http.NewRequest(http.MethodPost, services.URL+"/api/v1/recall", io.MultiReader(strings.NewReader(testkit.BlockedCall)))
	req.Header.Set("Content-Type", "application/json")
	resp, err := transport.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	testkit.Equal(t, "status", resp.StatusCode, http.StatusOK)
	testkit.Equal(t, "length", services.Last("").ContentLength, int64(len(testkit.BlockedCall)))
	testkit.Equal(t, "headers on the caller's request", len(req.Header), 1)
}

func TestAnOversizedBodyIsNotSent(t *testing.T) {
	transport, services := registered(t)
	_, err := (&http.Client{Transport: transport}).Post(services.URL+"/api/v1/recall", "", strings.NewReader(strings.Repeat("x", 65537)))
	if err == nil || !strings.Contains(err.Error(), "65536") || services.Seen("/api/v1/recall") != nil {
		t.Errorf("got %v after %d requests", err, len(services.Seen("/api/v1/recall")))
	}
}
