package proxy_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"sidesign/internal/testkit"
	"sidesign/proxy"
)

type echo struct{}

func (echo) RoundTrip(req *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(req.Body)
	if len(body) > 0 && body[0] == '{' {
		return nil, errors.New("out of order")
	}
	text := fmt.Sprintf("%s %s %q %s", req.Method, req.URL, req.Header.Get("Authorization"), body)
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(text)), ContentLength: -1}, nil
}

func TestAProgramServesItsOwnRoundTrippers(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	route := func(string) string { return "any" }
	server := proxy.New(l, proxy.Options{
		Services: []proxy.Service{
			{Name: "off", Route: route},
			{Name: "echo", Origin: &url.URL{Scheme: "https", Host: "echo.test"}, Route: route, Transport: echo{}},
		},
		Authenticate: func(token string) (string, bool) { return "ada", token == "secret" },
		Log:          zap.NewNop(), Metrics: prometheus.NewRegistry(),
	})
	served := make(chan error, 1)
	go func() { served <- server.Serve() }()
	post := func(path, body string) testkit.Reply {
		return testkit.Do(t, "POST", "http://"+l.Addr().String()+path, body, "Authorization", "Bearer secret")
	}

	testkit.Equal(t, "what arrived", post("/echo//a/../b?c=1", "text").OK().Body, `POST /b?c=1 "" text`)
	post("/off/x", "").Want(403, "SIDESIGN_FORBIDDEN")
	post("/x", "{}").Want(502, "SIDESIGN_UPSTREAM_INTERRUPTED")
	testkit.Contains(t, post("/mcp", `{"id":7,"method":"ping"}`).Body, `"id":7,"error"`)
	testkit.Do(t, "GET", "http://"+l.Addr().String()+"/x", "").Want(401, "SIDESIGN_UNAUTHENTICATED")

	if err := errors.Join(server.Drain(t.Context()), <-served); err != nil {
		t.Error(err)
	}
}
