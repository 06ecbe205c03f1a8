//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

func TestAReplyWithALengthAndNoBodyKeepsTheConnection(t *testing.T) {
	t.Parallel()
	services := testkit.NewTLSServices(t, sandbox.Options{})
	proxy := testkit.Start(t, services.Env()).WaitForState(chain.Confirmed)
	conn := testkit.Dial(t, proxy.URL)
	for _, c := range []struct {
		method, path string
		status       int
	}{
		{"GET", "/api/page", 304}, {"GET", "/api/page", 204}, {"HEAD", "/api/page", 200}, {"HEAD", "/api/page", 404},
		{"POST", pathRecall, 304}, {"POST", pathRecall, 204}, {"GET", "/v0/index", 304},
	} {
		services.Handle(c.path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1234")
			w.Header().Set("ETag", `"v1"`)
			w.WriteHeader(c.status)
		})
		conn.Send(fmt.Sprintf("%s %s HTTP/1.1\r\nHost: localhost\r\n\r\n", c.method, c.path))
		resp, err := http.ReadResponse(conn.Reader, &http.Request{Method: c.method})
		if err != nil || resp.StatusCode != c.status || resp.Header.Get("ETag") != `"v1"` {
			t.Fatalf("%v: got %v, %v", c, resp, err)
		}
		conn.Send("GET " + pathMe + " HTTP/1.1\r\nHost: localhost\r\n\r\n").Reply().OK()
	}
}

func TestAClientThatAssumesHTTP2IsToldInHTTP2(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	agent := &http.Transport{Protocols: new(http.Protocols)}
	agent.Protocols.SetUnencryptedHTTP2(true)
	reply := testkit.DoVia(t, agent, "POST", proxy.URL+pathRecall, testkit.BlockedCall)
	testkit.Contains(t, reply.Want(400, "SIDESIGN_BAD_REQUEST").Error, "speaks HTTP/1.1")
	testkit.Contains(t, proxy.WaitForLog("request").Error, "assumed HTTP/2")
	testkit.Equal(t, "requests forwarded", len(services.Seen(pathRecall)), 0)
}

func TestAnAgentCannotSpeakInSidesignsName(t *testing.T) {
	t.Parallel()
	proxy, services := sidecar(t)
	for _, path := range []string{pathMe, "/v0/index"} {
		testkit.Do(t, "GET", proxy.URL+path, "", "Sidesign-Source", "sandbox", "sidesign-receipt", "verified").OK()
		testkit.Lacks(t, fmt.Sprint(services.Last(path).Header), "Sidesign-")
	}
}

func TestATraceparentIsPassedOnAndItsTraceIDLogged(t *testing.T) {
	t.Parallel()
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	const traceparent = "00-" + trace + "-00f067aa0ba902b7-01"
	proxy, services := sidecar(t)
	testkit.Do(t, "GET", proxy.URL+pathMe, "", "traceparent", traceparent).OK()
	proxy.WaitForLog("request")
	testkit.Contains(t, proxy.Logs(), `"trace_id":"`+trace+`"`)
	testkit.Equal(t, "traceparent", services.Last(pathMe).Header.Get("Traceparent"), traceparent)
}
