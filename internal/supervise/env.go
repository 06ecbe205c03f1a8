package supervise

import (
	"slices"
	"strings"

	"sidesign/internal/target"
)

// CAVariables are where Python, Node, curl and Go look for certificates to trust.
func CAVariables() []string {
	return []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"}
}

// A Proxy is what a command is told to use.
type Proxy struct {
	URL    string
	Bundle string   // the absolute path of the certificates to trust
	Hosts  []string // the names that must not bypass it
}

// environment returns environ as an agent behind the proxy needs it.
// Of two entries for one name, os/exec keeps the last.
func (p Proxy) environment(environ []string) []string {
	var env, bypass []string
	for _, entry := range environ {
		switch name, value, _ := strings.Cut(entry, "="); strings.ToUpper(name) {
		case "ACHROMAT_AGENT_KEY_FILE", "SIDESIGN_KEY_PASSPHRASE_FILE", "SIDESIGN_AIGENT_KEY_FILE", "SIDESIGN_STATE_DIR",
			"SIDESIGN_TLS_KEY_FILE", "SIDESIGN_CLIENTS_FILE", "SIDESIGN_REDIS_URL":
		case "NO_PROXY":
			bypass = append(bypass, strings.Fields(strings.ReplaceAll(value, ",", " "))...)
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
	set(strings.Join(slices.Compact(bypass), ","), "NO_PROXY", "no_proxy")
	set(p.Bundle, CAVariables()...)
	set("1", "NODE_USE_ENV_PROXY")
	return env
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
