// Package config turns environment variables and a command into the [Plan] that sidesign runs by.
//
// It knows no protocol and no store. A value that only one of those can read, such as Valkey's URL, is passed on as text.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/caarlos0/env/v11"

	"sidesign/internal/keys/state"
)

// Config holds every setting. Its tags are the one source of the variables'
// names, defaults and help. An address or URL given as "off" is the empty string here.
type Config struct {
	Listen      string `env:"SIDESIGN_LISTEN" envDefault:"127.0.0.1:8642" help:"Proxy address: HOST:PORT or unix:PATH"`
	AdminListen string `env:"SIDESIGN_ADMIN_LISTEN" envDefault:"127.0.0.1:8643" help:"Address for probes, status and metrics, or off"`
	StateDir    string `env:"SIDESIGN_STATE_DIR" help:"Holds the keys; if unset, sidesign in the user's config directory"`

	AchromatURL string `env:"SIDESIGN_ACHROMAT_URL" envDefault:"https://mom.achromat.ai" help:"Achromat's origin, or off; plain http only for loopback"`
	AIgentURL   string `env:"SIDESIGN_AIGENT_URL" envDefault:"https://aigentsphere.ai" help:"AIgent Sphere's origin, or off; plain http only for loopback"`

	AchromatKeyFile   string `env:"ACHROMAT_AGENT_KEY_FILE" help:"An existing Ed25519 key, as PKCS#8 PEM or OpenSSH"`
	AchromatRef       string `env:"ACHROMAT_REF" help:"Attribution tag to send when registering"`
	KeyPassphraseFile string `env:"SIDESIGN_KEY_PASSPHRASE_FILE" help:"Passphrase of an encrypted OpenSSH key"`
	AIgentKeyFile     string `env:"SIDESIGN_AIGENT_KEY_FILE" help:"An existing AIgent Sphere bearer key"`

	UpstreamTimeout time.Duration `env:"SIDESIGN_UPSTREAM_TIMEOUT" envDefault:"60s" help:"How long to wait for a reply's headers"`
	ShutdownDelay   time.Duration `env:"SIDESIGN_SHUTDOWN_DELAY" envDefault:"0s" help:"How long to keep accepting after SIGTERM"`
	ShutdownTimeout time.Duration `env:"SIDESIGN_SHUTDOWN_TIMEOUT" envDefault:"25s" help:"How long requests in flight then get to finish"`

	LogLevel  string `env:"SIDESIGN_LOG_LEVEL" help:"debug, info, warn or error; if unset, info (warn under run)"`
	LogFormat string `env:"SIDESIGN_LOG_FORMAT" help:"console or json; if unset, console on a terminal"`

	AllowedHosts   []string `env:"SIDESIGN_ALLOWED_HOSTS" help:"More Host names to accept without clients, comma-separated"`
	AllowedPaths   []string `env:"SIDESIGN_ALLOWED_PATHS" help:"More Achromat path prefixes for agents, comma-separated"`
	InsecureNoAuth bool     `env:"SIDESIGN_INSECURE_NO_AUTH" envDefault:"false" help:"With no clients, serve other machines and this one's other users"`

	ForwardProxy bool   `env:"SIDESIGN_FORWARD_PROXY" envDefault:"false" help:"Also act as an HTTPS_PROXY"`
	CABundleFile string `env:"SIDESIGN_CA_BUNDLE_FILE" help:"Where to write the certificates that forward-proxy agents trust"`
	OtherHosts   string `env:"SIDESIGN_OTHER_HOSTS" help:"refuse or tunnel other hosts; if unset, refuse (tunnel under run)"`

	ClientsFile string `env:"SIDESIGN_CLIENTS_FILE" help:"Turns on client tokens, route limits and quota shares"`
	TLSCertFile string `env:"SIDESIGN_TLS_CERT_FILE" help:"Certificate for TLS on the proxy listener"`
	TLSKeyFile  string `env:"SIDESIGN_TLS_KEY_FILE" help:"That certificate's private key"`

	RecallLimit    int           `env:"SIDESIGN_RECALL_LIMIT" envDefault:"240" help:"Achromat's hourly recall quota"`
	CalibrateLimit int           `env:"SIDESIGN_CALIBRATE_LIMIT" envDefault:"120" help:"Achromat's hourly calibrate quota"`
	RecallCacheTTL time.Duration `env:"SIDESIGN_RECALL_CACHE_TTL" envDefault:"0" help:"How long to reuse recall hits; 0 is off"`
	RedisURL       string        `env:"SIDESIGN_REDIS_URL" help:"Valkey or Redis that shares quota and cache between replicas"`

	Screen             string   `env:"SIDESIGN_SCREEN" envDefault:"standard" help:"What to keep from the services: standard, credentials, strict or off"`
	ScreenPatternsFile string   `env:"SIDESIGN_SCREEN_PATTERNS_FILE" help:"More to refuse, as NAME REGEXP on each line"`
	Receipts           string   `env:"SIDESIGN_RECEIPTS" envDefault:"require" help:"require withholds an unproven verdict; report passes it on"`
	ReceiptKeys        []string `env:"SIDESIGN_RECEIPT_KEYS" help:"Evaluator keys to trust beside the built-in one, as KID=KEY in hex or base64 SPKI, comma-separated"`
	AuditFile          string   `env:"SIDESIGN_AUDIT_FILE" help:"Where audit records go; - is standard output, under serve only"`

	RulesFiles []string `env:"SIDESIGN_RULES_FILE" help:"The guard's rules where no --rules is given, comma-separated"`
	SidecarURL string   `env:"SIDESIGN_SIDECAR_URL" help:"A running sidesign that hook, guard and mcp call through, making no key"`

	RecallMissTTL   time.Duration `env:"SIDESIGN_RECALL_MISS_TTL" envDefault:"0" help:"How long to reuse recall misses; 0 is off"`
	OIDCIssuer      string        `env:"SIDESIGN_OIDC_ISSUER" help:"Accept clients' tokens from this issuer's URL, or from kubernetes"`
	OIDCAudience    string        `env:"SIDESIGN_OIDC_AUDIENCE" envDefault:"sidesign" help:"The audience that such a token must have"`
	TLSClientCAFile string        `env:"SIDESIGN_TLS_CLIENT_CA_FILE" help:"Accept client certificates from this CA, beside tokens"`

	SignerURL       string `env:"SIDESIGN_SIGNER_URL" help:"Relay mode: hold no key, and pass requests to this shared signer"`
	SignerTokenFile string `env:"SIDESIGN_SIGNER_TOKEN_FILE" help:"The relay's token for that signer"`
	SignerCAFile    string `env:"SIDESIGN_SIGNER_CA_FILE" help:"That signer's private CA"`
	SSHAgentKeyFile string `env:"SIDESIGN_SSH_AGENT_KEY_FILE" help:"An OpenSSH public key whose private half the agent at SSH_AUTH_SOCK holds"`
}

// load reads and validates the settings. Its faults quote no URL or path, since either could hold a secret.
func load(vars map[string]string, r *report) (cfg Config) {
	for name, value := range vars {
		if strings.HasPrefix(name, "SIDESIGN_") && !known(name) && !serviceLink(name, value) {
			r.warnings = append(r.warnings, name+" is not a setting and is ignored; sidesign --help lists them")
		}
	}
	slices.Sort(r.warnings)

	all, _ := errors.AsType[env.AggregateError](env.ParseWithOptions(&cfg, env.Options{Environment: vars}))
	for _, err := range all.Errors {
		if parseErr, ok := errors.AsType[env.ParseError](err); ok { // No tag can give any other error.
			field, _ := reflect.TypeFor[Config]().FieldByName(parseErr.Name)
			name := field.Tag.Get("env")
			r.add(name, "%q is not %s", vars[name], expected(field.Type))
		}
	}
	cfg.validate(r)

	cfg.AchromatRef = strings.ToLower(cfg.AchromatRef) // As Achromat's own client does.
	if len(cfg.AchromatRef) > 32 || strings.Trim(cfg.AchromatRef, "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		r.warnings = append(r.warnings, "ACHROMAT_REF is ignored: a tag is 1 to 32 characters of a-z, 0-9, _ and -")
		cfg.AchromatRef = ""
	}
	cfg.StateDir = cmp.Or(cfg.StateDir, state.Default())
	return cfg
}

func known(name string) bool {
	return name == state.UnderRunVariable ||
		slices.ContainsFunc(reflect.VisibleFields(reflect.TypeFor[Config]()), func(f reflect.StructField) bool {
			return f.Tag.Get("env") == name
		})
}

// serviceLink recognises the variables that Kubernetes gives every pod beside a
// Service whose name starts with sidesign.
func serviceLink(name, value string) bool {
	return strings.Contains(name, "_SERVICE_") || strings.Contains(name, "_TCP_") ||
		strings.HasPrefix(value, "tcp://") && strings.Contains(name, "_PORT")
}

func expected(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[time.Duration]():
		return "a duration with a unit, such as 30s or 5m"
	case reflect.TypeFor[bool]():
		return "true or false"
	default:
		return "a whole number"
	}
}

func defaultOf(fieldName string) string {
	field, _ := reflect.TypeFor[Config]().FieldByName(fieldName)
	return field.Tag.Get("envDefault")
}

// Help lists every setting with its default and meaning.
func Help() string {
	var help strings.Builder
	for field := range reflect.TypeFor[Config]().Fields() {
		name := field.Tag.Get("env")
		if value := field.Tag.Get("envDefault"); value != "" {
			name += "=" + value
		}
		fmt.Fprintf(&help, "  %s\n        %s\n", name, field.Tag.Get("help"))
	}
	return help.String()
}
