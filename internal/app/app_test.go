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
	"sidesign/internal/app/setup"
	"sidesign/internal/chain"
	"sidesign/internal/testkit"
)

func settingsFor(t testing.TB, sandbox bool, environ ...string) app.Settings {
	t.Helper()
	environ = append(environ, "SIDESIGN_LISTEN=127.0.0.1:0", "SIDESIGN_ADMIN_LISTEN=127.0.0.1:0")
	plan, err := setup.Resolve(environ, config.Command{Purpose: config.Serve, Sandbox: sandbox})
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
	var req *chain.Request
	post := func(path, body string) (*chain.Reply, error) {
		req = a.Services().Named(achromat.Name).NewRequest(chain.Principal{}, http.MethodPost, &url.URL{Path: path})
		req.Header, req.Body = http.Header{"Content-Type": {"application/json"}}, []byte(body)
		return a.Handle(t.Context(), req)
	}
	for _, step := range []struct {
		path, body, verdict string
		source              chain.Source
	}{
		{"/api/v1/calibrate", testkit.BlockedCall, "BLOCK", chain.FromService},
		{"/api/v1/calibrate", testkit.AllowedCall, "ALLOW", chain.FromService},
		{"/api/v1/recall", testkit.BlockedCall, "", chain.FromService},
		{"/api/v1/recall", testkit.BlockedCall, "", chain.FromCache},
	} {
		reply, err := post(step.path, step.body)
		if err != nil || reply.StatusCode != http.StatusOK || req.Outcome.Verdict != step.verdict || reply.Source() != step.source {
			t.Fatalf("%+v: got %+v, %v", step, reply, err)
		}
	}
	if _, err := post("/api/v1/admin/keys", "{}"); err == nil || chain.ErrorFrom(err, http.MethodPost).Code != "SIDESIGN_FORBIDDEN" {
		t.Errorf("a privileged route gave %v", err)
	}
}

// A parrot is the whole of a third service: it shouts back what it is sent.
type parrot struct{}

func (p parrot) describe() *chain.Service {
	return &chain.Service{
		Name: "parrot", Title: "Parrot", Hosts: []string{"parrot.test"}, Paths: []string{"/say"},
		Origin: &url.URL{Scheme: "https", Host: "parrot.test"}, Transport: p, Key: p.Status,
		Route: func(_ string, u *url.URL) chain.Route {
			if u.Path == "/say" {
				return chain.Route{Name: "say"}
			}
			return chain.Route{Name: "other", Access: chain.Nobody, Refusal: chain.Forbidden("the parrot only talks", "")}
		},
	}
}

func (parrot) Handle(_ context.Context, req *chain.Request) (*chain.Reply, error) {
	return chain.OwnReply(chain.FromService, []byte(strings.ToUpper(string(req.Body)))), nil
}

func (parrot) Status() chain.KeyReport {
	return chain.KeyReport{KeyStatus: chain.KeyStatus{State: chain.Confirmed}, Ready: true}
}

func TestAThirdServiceIsOneValue(t *testing.T) {
	settings := settingsFor(t, true, "SIDESIGN_FORWARD_PROXY=true")
	settings.MoreServices = chain.List{parrot{}.describe()}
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
	req := parrot{}.describe().NewRequest(chain.Principal{IsClient: true, Name: "team"}, http.MethodPost, &url.URL{Path: "/say"})
	if err := chain.CheckRules(req); err == nil || chain.ErrorFrom(err, req.Method).Status != http.StatusForbidden {
		t.Errorf("got %v", err)
	}
}
