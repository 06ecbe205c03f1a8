//go:build linux

package faults

import (
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sidesign/internal/chain"
	"sidesign/internal/testkit"
)

func TestPlantedSecretsShowNowhere(t *testing.T) {
	t.Parallel()
	s := newPlant(t)
	p := testkit.Start(t, s.env).WaitForState(chain.Confirmed)
	p.WaitForLog("the shared store failed")
	s.useEveryWayIn(p)
	s.meetFaultyServices(p)
	s.look(p)
	s.damageFiles(p)
	testkit.Equal(t, "exit code", p.Stop(), 0)
	s.show(p.Stdout(), p.Logs())
	s.misconfigure()

	s.mu.Lock()
	defer s.mu.Unlock()
	// The secrets were really in use, and the record has what it should.
	testkit.Contains(t, s.toRedis.String(), string(s.secrets["Redis password"]))
	testkit.Contains(t, s.shown.String(), `"level":"debug"`, "sidesign_requests_total", "reload_errors", "sidesign-placeholder")
	s.secrets.wantHidden(t, "a log, metric, status, error or reply", s.shown.String())
	s.secrets.without("Redis password").wantHidden(t, "Redis", s.toRedis.String())
	var keyed, others strings.Builder
	for _, seen := range s.services.Seen("") {
		to := &others
		if seen.URL.Path == pathNext || seen.URL.Path == "/mcp" {
			to = &keyed
		}
		fmt.Fprintln(to, seen.RequestURI, seen.Header, seen.Body)
	}
	s.secrets.without("AIgent key").wantHidden(t, "a request for a lesson", keyed.String())
	s.secrets.wantHidden(t, "a request that needs no AIgent key", others.String())
}

func (s *plant) useEveryWayIn(p *testkit.Process) {
	t := s.t
	accept := []string{"Accept", "application/json, text/event-stream"}
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		dump, _ := httputil.DumpRequest(r, true)
		_, _ = w.Write(dump)
	}))
	defer other.Close()
	config := trusting(t, p.StateFile(caFile), servicesHost)

	for _, token := range []string{s.token, "sdsn_" + string(s.secrets["wrong token"])} {
		via := &http.Transport{DisableKeepAlives: true, TLSClientConfig: config, Proxy: http.ProxyURL(
			&url.URL{Scheme: "http", Host: strings.TrimPrefix(p.URL, "http://"), User: url.UserPassword("alice", s.token)})}
		for _, credential := range [][]string{
			{"Authorization", "Bearer " + token}, {"Authorization", basic(token)}, {"Proxy-Authorization", basic(token)}, {"Sidesign-Token", token},
		} {
			headers := slices.Concat(credential, accept)
			for path, body := range map[string]string{
				pathRecall: testkit.BlockedCall, "/api/v1/calibrate": testkit.AllowedCall, pathNext: `{"unit_id":"unknown"}`,
				// An agent that has asked for a key was given its own token, and presents that.
				"/mcp": strings.Replace(nextLessonCall, "{}", `{"key":"`+token+`"}`, 1),
			} {
				direct := s.shows(testkit.Do(t, http.MethodPost, p.URL+path, body, headers...))
				testkit.Equal(t, "admitted", direct.Status != http.StatusUnauthorized, token == s.token)
				s.shows(testkit.DoVia(t, via, http.MethodPost, "https://"+servicesHost+path, body, headers...))
				s.shows(testkit.DoVia(t, via, http.MethodPost, "http://"+servicesHost+":443"+path, body, headers...))
			}
			if token == s.token { // Any other credential may be meant for the other host.
				s.shows(testkit.DoVia(t, via, http.MethodGet, other.URL, "", headers...)).OK()
				s.shows(testkit.DoVia(t, via, http.MethodGet, "http://other.test/", "", headers...))
			}
		}
		s.shows(testkit.Dial(t, p.URL).Send("CONNECT other.test:443 HTTP/1.1\r\nHost: other.test\r\nProxy-Authorization: " + basic(token) + "\r\n\r\n").Reply())
		s.shows(testkit.Dial(t, p.URL).Send("GET http://alice:" + token + "@" + servicesHost + ":443/api/v1/admin HTTP/1.1\r\nHost: x\r\n\r\n").Reply())
		s.shows(testkit.Dial(t, p.URL).Send("GET / HTTP/1.1\r\nHost: localhost\r\nAuthorization Bearer " + token + "\r\n\r\n").Reply())
	}
}

// meetFaultyServices has the services quote the request, credential and all, in each way that a fault might.
func (s *plant) meetFaultyServices(p *testkit.Process) {
	quote := func(r *http.Request) string {
		body, _ := io.ReadAll(r.Body)
		return fmt.Sprintf("%q", r.Header.Get("Authorization")+string(body))
	}
	raw := func(format string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			text := quote(r)
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = fmt.Fprintf(conn, format, text)
			_ = conn.Close()
		}
	}
	for _, fault := range []http.HandlerFunc{
		func(w http.ResponseWriter, r *http.Request) {
			testkit.Answer(http.StatusUnauthorized, `{"code":"UNAUTHORIZED","error":`+quote(r)+`}`)(w, r)
		},
		s.services.LoseReply(),
		raw("HTTP/1.1 500 Cut\r\nContent-Length: 9999\r\n\r\n%s"),
		raw("HTTP/1.1 500 Malformed\r\n%s\r\n\r\n"),
		raw("HTTP/1.1 500 Longer than declared\r\nContent-Length: 0\r\n\r\n%s"),
	} {
		for path, body := range map[string]string{"/api/v1/calibrate": testkit.AllowedCall, pathNext: "{}", "/mcp": nextLessonCall} {
			s.services.Once(path, fault)
			s.post(p, path, body)
		}
	}
}

func (s *plant) look(p *testkit.Process) {
	for _, path := range []string{"/", "/status", "/metrics", "/readyz", "/debug/vars", "/debug/pprof/heap?debug=1"} {
		s.shows(testkit.Do(s.t, http.MethodGet, p.AdminURL+path, ""))
	}
	env := s.env.With("SIDESIGN_ADMIN_LISTEN", strings.TrimPrefix(p.AdminURL, "http://"))
	for _, args := range [][]string{{"status"}, {"status", "--json"}, {"client", "list"}, {"client", "remove", s.token}, {"--help"}} {
		s.command(env, args...)
	}
}

// damageFiles spoils each file in a way that leaves its secret there to be quoted, and then mends it.
func (s *plant) damageFiles(p *testkit.Process) {
	t := s.t
	seed := s.secrets["Achromat seed"]
	for _, damage := range [][2]string{
		{s.env["ACHROMAT_AGENT_KEY_FILE"], hex.EncodeToString(seed)},
		{s.env["ACHROMAT_AGENT_KEY_FILE"], string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: seed}))},
		{s.env["SIDESIGN_KEY_PASSPHRASE_FILE"], string(s.secrets["passphrase"]) + "?"},
		{p.StateFile(aigentKeyFile), fmt.Sprintf(`{"key": "%s"}`, s.secrets["AIgent key"])},
		{s.env["SIDESIGN_CLIENTS_FILE"], "alice " + s.token},
		{s.env["SIDESIGN_CLIENTS_FILE"], "alice " + string(s.secrets["client token"])},
		{p.StateFile(caKeyFile), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: s.secrets["CA key"]}))},
	} {
		path, whole := damage[0], testkit.ReadFile(t, damage[0])
		faults := len(p.LogLines("cannot reload"))
		testkit.WriteFile(t, path, damage[1])
		if filepath.Base(path) != caKeyFile { // It is read only at the start.
			p.Signal(syscall.SIGHUP)
			testkit.Eventually(t, "a failed reload", func() bool { return len(p.LogLines("cannot reload")) > faults })
			s.show(testkit.Do(t, http.MethodGet, p.AdminURL+"/status", "").Body)
		}
		if s.command(s.env) == 0 {
			t.Errorf("it started with a damaged %s", path)
		}
		must(t, os.WriteFile(path, []byte(whole), 0o600))
	}
}

// misconfigure puts secrets into settings that are then refused.
func (s *plant) misconfigure() {
	redis, proxy := string(s.secrets["Redis password"]), string(s.secrets["proxy password"])
	for _, setting := range [][]string{
		{"SIDESIGN_REDIS_URL", "redis://:" + redis + "%zz@127.0.0.1:1"},
		{"SIDESIGN_REDIS_URL", "redis://:" + redis + "@127.0.0.1:1/not-a-number"},
		{"SIDESIGN_AIGENT_URL", "https://user:" + proxy + "@" + servicesHost},
	} {
		if s.command(s.env.With(setting...)) == 0 {
			s.t.Errorf("it started with a bad %s", setting[0])
		}
	}
	if s.command(s.env.With("HTTPS_PROXY", "http://user:"+proxy+"@127.0.0.1:1"), "rotate", "aigent") == 0 {
		s.t.Error("it got a key through a proxy that is not there")
	}
}
