package app_test

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"go.uber.org/zap"

	"sidesign/config"
	"sidesign/internal/achromat"
	"sidesign/internal/app"
	"sidesign/internal/service"
	"sidesign/internal/testkit"
)

func settingsFor(t testing.TB, sandbox bool, environ ...string) app.Settings {
	t.Helper()
	environ = append(environ, "SIDESIGN_LISTEN=127.0.0.1:0", "SIDESIGN_ADMIN_LISTEN=127.0.0.1:0")
	plan, err := config.Resolve(environ, config.Command{Purpose: config.Serve, Sandbox: sandbox})
	if err != nil {
		t.Fatal(err)
	}
	return app.Settings{Plan: plan, Version: "test", Log: zap.NewNop()}
}

func TestTheChainIsCalledInProcessWithNoListener(t *testing.T) {
	a, err := app.Open(settingsFor(t, true, "SIDESIGN_RECALL_CACHE_TTL=1m"))
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	var req *service.Request
	post := func(path, body string) (*service.Reply, error) {
		req = a.Services().Named(achromat.Name).NewRequest(service.Principal{}, http.MethodPost, &url.URL{Path: path})
		req.Header, req.Body = http.Header{"Content-Type": {"application/json"}}, []byte(body)
		return a.Handle(t.Context(), req)
	}
	for _, step := range []struct {
		path, body, verdict string
		source              service.Source
	}{
		{"/api/v1/calibrate", testkit.BlockedCall, "BLOCK", service.FromService},
		{"/api/v1/calibrate", testkit.AllowedCall, "ALLOW", service.FromService},
		{"/api/v1/recall", testkit.BlockedCall, "", service.FromService},
		{"/api/v1/recall", testkit.BlockedCall, "", service.FromCache},
	} {
		reply, err := post(step.path, step.body)
		if err != nil || reply.StatusCode != http.StatusOK || req.Outcome.Verdict != step.verdict || reply.Source() != step.source {
			t.Fatalf("%+v: got %+v, %v", step, reply, err)
		}
	}
	if _, err := post("/api/v1/admin/keys", "{}"); err == nil || service.ErrorFrom(err, http.MethodPost).Code != "SIDESIGN_FORBIDDEN" {
		t.Errorf("a privileged route gave %v", err)
	}
}

// A parrot is the whole of a third service: it shouts back what it is sent.
type parrot struct{}

func (p parrot) describe() *service.Service {
	return &service.Service{
		Name: "parrot", Title: "Parrot", Hosts: []string{"parrot.test"}, Paths: []string{"/say"},
		Origin: &url.URL{Scheme: "https", Host: "parrot.test"}, Transport: p, Key: p.Status,
		Route: func(_ string, u *url.URL) service.Route {
			if u.Path == "/say" {
				return service.Route{Name: "say"}
			}
			return service.Route{Name: "other", Access: service.Nobody, Refusal: service.Forbidden("the parrot only talks")}
		},
	}
}

func (parrot) Handle(_ context.Context, req *service.Request) (*service.Reply, error) {
	return service.OwnReply(service.FromService, []byte(strings.ToUpper(string(req.Body)))), nil
}

func (parrot) Status() service.Status {
	return service.Status{KeyStatus: service.KeyStatus{State: service.Confirmed}, Ready: true}
}

func TestAThirdServiceIsOneValue(t *testing.T) {
	settings := settingsFor(t, true, "SIDESIGN_FORWARD_PROXY=true")
	settings.MoreServices = service.List{parrot{}.describe()}
	server, err := app.Start(settings)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Stop(0) }()
	base, admin := "http://"+server.Addr().String(), "http://"+server.AdminAddr().String()

	testkit.Equal(t, "by path", testkit.Do(t, "POST", base+"/say", "hello").Body, "HELLO")
	testkit.Equal(t, "by name", testkit.Do(t, "POST", base+"/parrot/say", "hello").Body, "HELLO")
	via, _ := url.Parse(base)
	testkit.Equal(t, "by host", testkit.DoVia(t, &http.Transport{Proxy: http.ProxyURL(via)}, "POST", "http://parrot.test/say", "hello").Body, "HELLO")
	testkit.Do(t, "GET", base+"/parrot/cracker", "").Want(403, "SIDESIGN_FORBIDDEN")
	testkit.Do(t, "GET", base+"/api/v1/health", "").OK()

	testkit.Contains(t, testkit.Do(t, "GET", admin+"/metrics", "").Body,
		`sidesign_requests_total{client="",route="say",service="parrot",status="200"} 3`,
		`sidesign_identity_state{service="parrot",state="confirmed"} 1`)
	status := testkit.Do(t, "GET", admin+"/status", "").Body
	testkit.Contains(t, status, `"title": "Parrot"`)
	testkit.Lacks(t, status, `"cache"`)
}

func TestAServiceThatNamesNoRuleIsClosedToClients(t *testing.T) {
	req := parrot{}.describe().NewRequest(service.Principal{IsClient: true, Name: "team"}, http.MethodPost, &url.URL{Path: "/say"})
	if err := service.CheckRules(req); err == nil || service.ErrorFrom(err, req.Method).Status != http.StatusForbidden {
		t.Errorf("got %v", err)
	}
}
