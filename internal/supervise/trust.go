package supervise

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"sidesign/internal/text/textfile"
)

// caVariables are where Python, curl, Go, Node and Deno look for certificates to trust.
func caVariables() []string {
	return []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "DENO_CERT"}
}

// TrustedFiles returns the files of certificates that the command's clients have been
// told to trust. The bundle takes their place, so it must hold them. Some may not exist.
func TrustedFiles() []string {
	var files []string
	for _, name := range append(caVariables(), "GIT_SSL_CAINFO") {
		files = append(files, os.Getenv(name))
	}
	for _, rc := range []string{cmp.Or(os.Getenv("SYSTEM_WGETRC"), "/etc/wgetrc"), usersWgetrc()} {
		data, _ := os.ReadFile(rc) // Most users have none.
		for _, line := range textfile.Lines(data) {
			name, value, _ := strings.Cut(line, "=")
			if strings.EqualFold(strings.NewReplacer("_", "", "-", "").Replace(strings.TrimSpace(name)), "cacertificate") {
				files = append(files, inHome(strings.TrimSpace(value)))
			}
		}
	}
	return files
}

func usersWgetrc() string { return cmp.Or(os.Getenv("WGETRC"), inHome("~/.wgetrc")) }

func inHome(path string) string {
	home, _ := os.UserHomeDir()
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(home, rest)
	}
	return path
}

// WriteWgetrc writes the user's wget settings to path, and adds the bundle. Built
// on GnuTLS, as most are, wget takes certificates from no variable.
func WriteWgetrc(path, bundle string) error {
	own, _ := os.ReadFile(usersWgetrc()) // Most users have none.
	return os.WriteFile(path, fmt.Appendf(own, "\nca_certificate = %s\n", bundle), 0o600)
}

// gitTrust returns the variables that make git trust the bundle. GIT_SSL_CAINFO would
// override the CAs in the user's and each repository's configuration, so unless it
// does that already, the bundle is configured for the proxy's hosts alone.
func (p Proxy) gitTrust() []string {
	if os.Getenv("GIT_SSL_CAINFO") != "" {
		return []string{"GIT_SSL_CAINFO=" + p.Bundle}
	}
	var env []string
	count, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	for _, host := range p.Hosts {
		env = append(env,
			fmt.Sprintf("GIT_CONFIG_KEY_%d=http.https://%s/.sslCAInfo", count, net.JoinHostPort(host, "443")),
			fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, p.Bundle))
		count++
	}
	return append(env, "GIT_CONFIG_COUNT="+strconv.Itoa(count))
}
