package supervise

import (
	"os"
	"slices"
	"strings"

	"sidesign/internal/keys/state"
	"sidesign/internal/net/target"
)

// A Proxy is what a command is told to use.
type Proxy struct {
	URL    string
	Bundle string   // the absolute path of the certificates to trust
	Hosts  []string // the names that must not bypass it

	// OtherKeys says that its keys are not those of the default state directory.
	OtherKeys bool
	// IsSandbox says that its services are the offline ones.
	IsSandbox bool

	dir, wgetrc string // for throwaway files; empty if there is no place for them
}

// isHidden reports whether the named variable leads to a secret or to the audit
// file, or would be a faulty setting without one that does.
func isHidden(name string) bool {
	switch name {
	case "ACHROMAT_AGENT_KEY_FILE", "SIDESIGN_KEY_PASSPHRASE_FILE", "SIDESIGN_AIGENT_KEY_FILE", "SIDESIGN_SSH_AGENT_KEY_FILE",
		"SIDESIGN_STATE_DIR",
		"SIDESIGN_CLIENTS_FILE", "SIDESIGN_REDIS_URL", "SIDESIGN_AUDIT_FILE", "SIDESIGN_SCREEN_PATTERNS_FILE":
		return true
	case "SSH_AUTH_SOCK":
		return strings.TrimSpace(os.Getenv("SIDESIGN_SSH_AGENT_KEY_FILE")) != ""
	}
	return strings.HasPrefix(name, "SIDESIGN_SIGNER_") || strings.HasPrefix(name, "SIDESIGN_TLS_") ||
		strings.HasPrefix(name, "SIDESIGN_OIDC_")
}

// WithoutSecrets returns the process's environment, less all that leads to sidesign's secrets.
// OtherKeys says that its keys are not those of the default state directory.
func WithoutSecrets(otherKeys bool) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return isHidden(strings.ToUpper(name))
	})
	if otherKeys {
		env = append(env, state.UnderRunVariable+"=1")
	}
	return env
}

// Environment returns the process's environment as an agent behind the proxy needs it.
// Of two entries for one name, os/exec keeps the last.
func (p *Proxy) Environment() []string {
	var env, bypass []string
	for _, entry := range WithoutSecrets(p.OtherKeys) {
		name, value, _ := strings.Cut(entry, "=")
		switch strings.ToUpper(name) {
		case "NO_PROXY":
			bypass = append(bypass, strings.Fields(strings.ReplaceAll(value, ",", " "))...)
		case "SIDESIGN_RULES_FILE", "SIDESIGN_SCREEN":
			// The proxy applies these. A hook would take them for its own, and check a call twice or go round the proxy.
		case "ALL_PROXY": // Some clients prefer it to HTTPS_PROXY, and would go round us.
			env = append(env, name+"="+p.URL)
		default:
			env = append(env, entry)
		}
	}
	bypass = slices.DeleteFunc(bypass, func(pattern string) bool { return bypasses(pattern, p.Hosts) })
	bypass = append(bypass, "localhost", "127.0.0.1", "::1")
	slices.Sort(bypass)

	set := func(value string, names ...string) {
		for _, name := range names {
			env = append(env, name+"="+value)
		}
	}
	set(p.URL, "ACHROMAT_BASE", "ACHROMAT_BASE_URL", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy")
	set(p.URL+"/aigent", "AIGENT_BASE_URL")
	set(p.URL, "SIDESIGN_SIDECAR_URL")
	if p.IsSandbox {
		set(state.UnderSandbox, state.UnderRunVariable)
	}
	set(strings.Join(slices.Compact(bypass), ","), "NO_PROXY", "no_proxy")
	set(p.Bundle, caVariables()...)
	set("1", "NODE_USE_ENV_PROXY")
	if p.wgetrc != "" {
		set(p.wgetrc, "WGETRC")
	}
	return append(env, p.gitTrust()...)
}

// bypasses reports whether any client would take a NO_PROXY pattern to cover one
// of hosts. The loosest of them compare plain suffixes.
func bypasses(pattern string, hosts []string) bool {
	if _, rest, ok := strings.Cut(pattern, "://"); ok {
		pattern = rest
	}
	suffix := strings.TrimLeft(target.Hostname(pattern), "*.")
	return slices.ContainsFunc(hosts, func(host string) bool { return strings.HasSuffix(host, suffix) })
}
