package config_test

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"sidesign/config"
	"sidesign/internal/app/setup"
)

const hexKey = "abababababababababababababababababababababababababababababababab"

func TestTheDefaultsAreLoopbackAndTheRealServices(t *testing.T) {
	cfg, warnings, err := Load([]string{"SIDESIGN_STATE_DIR=state", "SIDESIGN_LISTEN=", "ACHROMAT_BASE_URL=http://localhost:1", "ACHROMAT_BASE=x"})
	want := config.Config{
		Listen: "127.0.0.1:8642", AdminListen: "127.0.0.1:8643", StateDir: "state",
		AchromatURL: "https://mom.achromat.ai", AIgentURL: "https://aigentsphere.ai",
		UpstreamTimeout: time.Minute, ShutdownTimeout: 25 * time.Second, Screen: "standard", Receipts: "require", OIDCAudience: "sidesign", RecallLimit: 240, CalibrateLimit: 120,
	}
	if !reflect.DeepEqual(cfg, want) || warnings != nil || err != nil {
		t.Errorf("got %+v, %q, %v\nwant %+v", cfg, warnings, err, want)
	}
}

func TestValuesAreTrimmedAndMadeCanonical(t *testing.T) {
	cfg, _, err := Load([]string{
		"SIDESIGN_ACHROMAT_URL= HTTPS://MOM.Achromat.ai:443/\r", "SIDESIGN_AIGENT_URL=OFF", "SIDESIGN_ADMIN_LISTEN=off\r",
		"SIDESIGN_UPSTREAM_TIMEOUT=5s\r", "SIDESIGN_FORWARD_PROXY= true", "SIDESIGN_LOG_LEVEL=WARN",
		"SIDESIGN_ALLOWED_HOSTS=Signer:8642, ,other.example.,", "SIDESIGN_ALLOWED_PATHS=/api//v1/%62ounties , /x/",
	})
	if err != nil || cfg.AchromatURL != "https://mom.achromat.ai" || cfg.AIgentURL != "" || cfg.AdminListen != "" ||
		cfg.UpstreamTimeout != 5*time.Second || !cfg.ForwardProxy || cfg.LogLevel != "warn" ||
		!slices.Equal(cfg.AllowedHosts, []string{"signer", "other.example"}) || !slices.Equal(cfg.AllowedPaths, []string{"/api/v1/bounties", "/x/"}) {
		t.Errorf("got %+v, %v", cfg, err)
	}
}

func TestEachBadValueIsReportedUnderItsVariable(t *testing.T) {
	for _, setting := range []string{
		"SIDESIGN_LISTEN=8642", "SIDESIGN_LISTEN=localhost:99999", "SIDESIGN_LISTEN=unix:", "SIDESIGN_LISTEN=http://localhost:1",
		"SIDESIGN_ADMIN_LISTEN=127.0.0.1:8642",
		"SIDESIGN_ACHROMAT_URL=mom.achromat.ai", "SIDESIGN_ACHROMAT_URL=http://mom.achromat.ai", "SIDESIGN_ACHROMAT_URL=https://host/api",
		"SIDESIGN_ACHROMAT_URL=https://user:hunter2@host", "SIDESIGN_AIGENT_URL=https://host:70000", "SIDESIGN_AIGENT_URL=http://localhost.example",
		"SIDESIGN_UPSTREAM_TIMEOUT=60", "SIDESIGN_UPSTREAM_TIMEOUT=0s", "SIDESIGN_SHUTDOWN_DELAY=-1s", "SIDESIGN_RECALL_CACHE_TTL=soon",
		"SIDESIGN_RECALL_LIMIT=0", "SIDESIGN_CALIBRATE_LIMIT=1.5", "SIDESIGN_INSECURE_NO_AUTH=yes",
		"SIDESIGN_LOG_LEVEL=loud", "SIDESIGN_LOG_FORMAT=xml", "SIDESIGN_OTHER_HOSTS=allow",
		"SIDESIGN_ALLOWED_HOSTS=*", "SIDESIGN_ALLOWED_HOSTS=http://signer", "SIDESIGN_ALLOWED_PATHS=api/v1",
		"SIDESIGN_REDIS_URL=redis://:hunter2%@host", "SIDESIGN_REDIS_URL=hunter2@host:6379", "SIDESIGN_REDIS_URL=redis://host/name",
		"SIDESIGN_REDIS_URL=valkey://:hunter2@host?foo=1", "SIDESIGN_REDIS_URL=redis://:hunter2@host?dial_timeout=soon",
		`SIDESIGN_ALLOWED_HOSTS="a.test,b.test"`, "SIDESIGN_ALLOWED_HOSTS=a.test;b.test", "SIDESIGN_ALLOWED_HOSTS=$HOST", "SIDESIGN_ALLOWED_HOSTS=[a.test,b.test]",
		"SIDESIGN_SCREEN=on", "SIDESIGN_RECALL_MISS_TTL=-1s", "SIDESIGN_RECEIPT_KEYS=hunter2", "SIDESIGN_RECEIPT_KEYS=k=abcd", "SIDESIGN_RECEIPT_KEYS==" + hexKey,
		"SIDESIGN_RECEIPT_KEYS=k=" + hexKey + ",k=" + strings.Repeat("00", 32), "SIDESIGN_OIDC_ISSUER=kubernetes", "SIDESIGN_TLS_CLIENT_CA_FILE=ca.pem",
		"SIDESIGN_AUDIT_FILE=$hunter2", "SIDESIGN_LISTEN=unix:$XDG_RUNTIME_DIR/s",
	} {
		name, _, _ := strings.Cut(setting, "=")
		_, _, err := Load([]string{setting})
		if err == nil || !strings.HasPrefix(err.Error(), name+": ") || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", setting, err)
		}
	}
}

func TestAllBadValuesAreReportedAtOnce(t *testing.T) {
	_, _, err := Load([]string{"SIDESIGN_UPSTREAM_TIMEOUT=x", "SIDESIGN_RECALL_LIMIT=x", "SIDESIGN_LISTEN=x", "SIDESIGN_TLS_CERT_FILE=x"})
	if err == nil || strings.Count(err.Error(), "\n") != 3 || !strings.Contains(err.Error(), "SIDESIGN_TLS_KEY_FILE: ") {
		t.Errorf("want four lines, got %v", err)
	}
}

func TestOnlyVariablesWithoutEffectGetAWarning(t *testing.T) {
	cfg, warnings, err := Load([]string{
		"SIDESIGN_LISTN=secret", "SIDESIGN_PORT=1", "ACHROMAT_REF=Not A Tag",
		"SIDESIGN_SERVICE_HOST=x", "SIDESIGN_FLEET_PORT=tcp://x:1", "SIDESIGN_PORT_8642_TCP_ADDR=x",
	})
	all := strings.Join(warnings, "\n")
	if err != nil || len(warnings) != 3 || cfg.AchromatRef != "" || !strings.Contains(all, "SIDESIGN_LISTN") || strings.Contains(all, "secret") {
		t.Errorf("got %q, %v", warnings, err)
	}
}

func TestTheHelpAndTheManualListEverySettingWithItsDefault(t *testing.T) {
	manual, err := os.ReadFile("../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	for field := range reflect.TypeFor[config.Config]().Fields() {
		name, value := field.Tag.Get("env"), field.Tag.Get("envDefault")
		row := "| `" + name + "` | "
		if value != "" {
			row += "`" + value + "`"
		}
		if !strings.Contains(string(manual), row) {
			t.Errorf("docs/settings.md has no row that starts %q", row)
		}
		if !strings.Contains(config.Help(), name) || field.Tag.Get("help") == "" {
			t.Errorf("the help lacks %s", name)
		}
	}
}

func TestSettingsThatDependOnOthers(t *testing.T) {
	const relay = "SIDESIGN_SIGNER_URL=http://signer:8642 SIDESIGN_SIGNER_TOKEN_FILE=t "
	const clients = "SIDESIGN_CLIENTS_FILE=c "
	cases := map[string]string{ // the settings, and the variable at fault
		relay + "SIDESIGN_STATE_DIR=s SIDESIGN_ACHROMAT_URL=nonsense SIDESIGN_RECALL_CACHE_TTL=0":  "",
		clients + "SIDESIGN_OIDC_ISSUER=https://id.example/realms/a/":                              "",
		clients + "SIDESIGN_OIDC_ISSUER=http://127.0.0.1:5556":                                     "",
		clients + "SIDESIGN_TLS_CLIENT_CA_FILE=a SIDESIGN_TLS_CERT_FILE=c SIDESIGN_TLS_KEY_FILE=k": "",
		clients + "SIDESIGN_OIDC_ISSUER=http://id.example":                                         "SIDESIGN_OIDC_ISSUER",
		clients + "SIDESIGN_OIDC_ISSUER=https://id.example/.well-known/openid-configuration":       "SIDESIGN_OIDC_ISSUER",
		clients + "SIDESIGN_OIDC_ISSUER=Kubernetes SIDESIGN_OIDC_AUDIENCE='a'":                     "SIDESIGN_OIDC_AUDIENCE",
		clients + "SIDESIGN_TLS_CLIENT_CA_FILE=a":                                                  "SIDESIGN_TLS_CLIENT_CA_FILE",
		"SIDESIGN_SIGNER_URL=https://signer":                                                       "SIDESIGN_SIGNER_TOKEN_FILE",
		"SIDESIGN_SIGNER_TOKEN_FILE=t":                                                             "SIDESIGN_SIGNER_URL",
		"SIDESIGN_SIGNER_URL=https://signer/achromat SIDESIGN_SIGNER_TOKEN_FILE=t":                 "SIDESIGN_SIGNER_URL",
		"SIDESIGN_AUDIT_FILE=a SIDESIGN_ACHROMAT_URL=off":                                          "SIDESIGN_AUDIT_FILE",
		"SIDESIGN_SSH_AGENT_KEY_FILE=a ACHROMAT_AGENT_KEY_FILE=b":                                  "SIDESIGN_SSH_AGENT_KEY_FILE",
	}
	for setting := range strings.FieldsSeq(`ACHROMAT_AGENT_KEY_FILE=k SIDESIGN_AIGENT_KEY_FILE=k SIDESIGN_SSH_AGENT_KEY_FILE=k SIDESIGN_CLIENTS_FILE=c
		SIDESIGN_RECALL_CACHE_TTL=1m SIDESIGN_RECALL_MISS_TTL=1m SIDESIGN_REDIS_URL=redis://host SIDESIGN_AUDIT_FILE=a`) {
		cases[relay+setting], _, _ = strings.Cut(setting, "=")
	}
	for settings, want := range cases {
		got := ""
		_, _, err := Load(strings.Fields(settings))
		if err != nil {
			got, _, _ = strings.Cut(err.Error(), ":")
		}
		if got != want || err != nil && strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v", settings, err)
		}
	}
}

func TestPathsAreMadeCanonical(t *testing.T) {
	home, err := os.UserHomeDir()
	if err != nil {
		t.Skip(err)
	}
	cfg, _, err := Load([]string{
		"SIDESIGN_STATE_DIR=~", "SIDESIGN_AUDIT_FILE=~/a/b", "SIDESIGN_LISTEN=unix:~/s", "SIDESIGN_AIGENT_KEY_FILE=a/~/c$",
	})
	got := []string{cfg.StateDir, cfg.AuditFile, cfg.Listen, cfg.AIgentKeyFile}
	want := []string{filepath.Clean(home), filepath.Join(home, "a", "b"), "unix:" + filepath.Join(home, "s"), "a/~/c$"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAReceiptKeyMayHaveSpacesAndCapitals(t *testing.T) {
	plan, err := setup.Resolve([]string{"SIDESIGN_RECEIPT_KEYS= k = " + strings.ToUpper(hexKey) + ","}, config.Command{})
	if got := hex.EncodeToString(plan.EvaluatorKeys["k"]); err != nil || got != hexKey {
		t.Errorf("got %q, %v", got, err)
	}
}

// Load gives the settings alone.
func Load(environ []string) (config.Config, []string, error) {
	plan, err := setup.Resolve(environ, config.Command{})
	return plan.Config, plan.Warnings, err
}

func TestTheAgentsSocketIsReadAsAnyOtherPath(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	resolve := func(socket string) (*config.Plan, error) {
		return config.Resolve([]string{"SIDESIGN_SSH_AGENT_KEY_FILE=key.pub", "SSH_AUTH_SOCK=" + socket}, config.Command{})
	}
	if plan, err := resolve("~/agent.sock"); err != nil || plan.SSHAgentSocket != filepath.Join(home, "agent.sock") {
		t.Errorf("got %q and %v", plan.SSHAgentSocket, err)
	}
	if _, err := resolve("${HOME}/agent.sock"); err == nil || !strings.Contains(err.Error(), "SSH_AUTH_SOCK") {
		t.Errorf("got %v", err)
	}
}
