package config

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTheDefaultsAreLoopbackAndTheRealServices(t *testing.T) {
	cfg, warnings, err := Load([]string{"SIDESIGN_STATE_DIR=state", "SIDESIGN_LISTEN=", "ACHROMAT_BASE_URL=http://localhost:1", "ACHROMAT_BASE=x"})
	want := Config{
		Listen: "127.0.0.1:8642", AdminListen: "127.0.0.1:8643", StateDir: "state",
		AchromatURL: "https://mom.achromat.ai", AIgentURL: "https://aigentsphere.ai",
		UpstreamTimeout: time.Minute, ShutdownTimeout: 25 * time.Second, Screen: "credentials", OIDCAudience: "sidesign", RecallLimit: 240, CalibrateLimit: 120,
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
	for field := range reflect.TypeFor[Config]().Fields() {
		name, value := field.Tag.Get("env"), field.Tag.Get("envDefault")
		row := "| `" + name + "` | "
		if value != "" {
			row += "`" + value + "`"
		}
		if !strings.Contains(string(manual), row) {
			t.Errorf("docs/settings.md has no row that starts %q", row)
		}
		if !strings.Contains(Help(), name) || field.Tag.Get("help") == "" {
			t.Errorf("the help lacks %s", name)
		}
	}
}
