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

// NewProxy finds a place for the files that make a command trust the proxy's CA. The bundle goes there too, unless a
// path is given for it. The paths are absolute, since the command may change directory. Close the Proxy after use.
func NewProxy(bundle string) (_ *Proxy, err error) {
	dir, noDir := os.MkdirTemp("", "sidesign-")
	if noDir != nil && bundle == "" {
		return nil, fmt.Errorf("no place for throwaway files: %w; set TMPDIR to a writable directory", noDir)
	}
	p := &Proxy{dir: dir}
	p.Bundle, err = filepath.Abs(cmp.Or(bundle, filepath.Join(dir, "ca-bundle.pem")))
	if err == nil && noDir == nil { // With a bundle of its own and nowhere else to write, only wget goes without.
		if p.wgetrc, err = filepath.Abs(filepath.Join(dir, "wgetrc")); err == nil {
			err = writeWgetrc(p.wgetrc, p.Bundle)
		}
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Close removes the throwaway files.
func (p *Proxy) Close() { _ = os.RemoveAll(p.dir) }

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

// writeWgetrc writes the user's wget settings to path, and adds the bundle. Built
// on GnuTLS, as most are, wget takes certificates from no variable.
func writeWgetrc(path, bundle string) error {
	own, _ := os.ReadFile(usersWgetrc()) // Most users have none.
	return os.WriteFile(path, fmt.Appendf(own, "\nca_certificate = %s\n", bundle), 0o600)
}

// gitTrust returns the variables that make git trust the bundle. GIT_SSL_CAINFO would
// override the CAs in the user's and each repository's configuration, so unless it
// does that already, the bundle is configured for the proxy's hosts alone.
func (p *Proxy) gitTrust() []string {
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
