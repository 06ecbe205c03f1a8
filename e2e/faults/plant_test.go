//go:build linux

package faults

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"

	"sidesign/internal/net/upstream/upstreamtest"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// The services have a name that is not loopback, or HTTPS_PROXY would not apply. Only the test's proxy resolves it.
const servicesHost = "services.test"

// A plant is a set-up with a secret in every place that takes one, and a record of all that comes out of it.
type plant struct {
	t        *testing.T
	env      testkit.Env
	services *testkit.Services
	secrets  planted
	token    string

	mu             sync.Mutex
	shown, toRedis strings.Builder
}

func newPlant(t *testing.T) *plant {
	s := &plant{t: t, services: testkit.NewServices(t, sandbox.Options{}), secrets: planted{}}
	invent := func(name string) string {
		s.secrets[name] = []byte(rand.Text() + rand.Text())
		return string(s.secrets[name])
	}
	dir := t.TempDir()
	file := func(name, content string) string {
		testkit.WriteFile(t, filepath.Join(dir, name), content)
		return filepath.Join(dir, name)
	}
	_, key, _ := ed25519.GenerateKey(nil)
	passphrase := invent("passphrase")
	encrypted, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte(passphrase))
	must(t, err)
	s.secrets["Achromat seed"] = key.Seed()
	s.secrets["Achromat key file"] = encrypted.Bytes[len(encrypted.Bytes)-64:]

	proxyAddress, roots := s.serveProxy(invent("proxy password"))
	s.env = s.services.Env().With(
		"SIDESIGN_ACHROMAT_URL", "https://"+servicesHost, "SIDESIGN_AIGENT_URL", "https://"+servicesHost, "SSL_CERT_FILE", roots,
		"ACHROMAT_AGENT_KEY_FILE", file("key", string(pem.EncodeToMemory(encrypted))), "SIDESIGN_KEY_PASSPHRASE_FILE", file("passphrase", passphrase),
		"HTTPS_PROXY", fmt.Sprintf("http://user:%s@%s", s.secrets["proxy password"], proxyAddress),
		"SIDESIGN_REDIS_URL", "redis://:"+invent("Redis password")+"@"+s.serveRedis(), "SIDESIGN_RECALL_CACHE_TTL", "1m",
		"SIDESIGN_FORWARD_PROXY", "true", "SIDESIGN_OTHER_HOSTS", "tunnel", "SIDESIGN_CLIENTS_FILE", filepath.Join(dir, "clients"),
	)
	s.env["HTTP_PROXY"] = s.env["HTTPS_PROXY"]
	invent("wrong token")
	added := succeed(t, s.env, "client", "add", "alice")
	s.token = strings.TrimSpace(added.Stdout())
	s.secrets["client token"] = []byte(strings.TrimPrefix(s.token, "sdsn_"))
	s.show(added.Logs())
	s.command(s.env, "init", "--aigent")

	files := readState(t, s.env)
	s.secrets["AIgent key"] = []byte(strings.TrimPrefix(strings.TrimSpace(files[aigentKeyFile]), "sandbox_"))
	block, _ := pem.Decode([]byte(files[caKeyFile]))
	caKey, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	must(t, err)
	s.secrets["CA key"], err = caKey.(*ecdsa.PrivateKey).Bytes()
	must(t, err)
	return s
}

// serveProxy is an operator's proxy that leads to the services alone, and only with the password.
func (s *plant) serveProxy(password string) (address, rootsFile string) {
	config, rootsFile := upstreamtest.TLS(s.t, servicesHost)
	secure := httptest.NewUnstartedServer(s.services.Config.Handler)
	secure.TLS = config
	secure.StartTLS()
	s.t.Cleanup(secure.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != servicesHost+":443" || r.Header.Get("Proxy-Authorization") != basic(password) {
			http.Error(w, "not through this proxy", http.StatusProxyAuthRequired)
			return
		}
		far, err := net.Dial("tcp", secure.Listener.Addr().String())
		if err != nil {
			return
		}
		near, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far); _ = near.Close() }()
		_, _ = io.Copy(far, near)
		_ = far.Close()
	}))
	s.t.Cleanup(proxy.Close)
	return proxy.Listener.Addr().String(), rootsFile
}

// serveRedis refuses every command by quoting it, as Redis does one that it does not know.
func (s *plant) serveRedis() (address string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(s.t, err)
	s.t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go s.refuseCommands(conn)
		}
	}()
	return l.Addr().String()
}

func (s *plant) refuseCommands(conn net.Conn) {
	defer conn.Close()
	for in := bufio.NewReader(conn); ; {
		var count, size int
		if _, err := fmt.Fscanf(in, "*%d\n", &count); err != nil {
			return
		}
		var args []string
		for range count {
			_, _ = fmt.Fscanf(in, "$%d\n", &size)
			arg := make([]byte, size+2)
			_, _ = io.ReadFull(in, arg)
			args = append(args, string(arg[:size]))
		}
		s.mu.Lock()
		fmt.Fprintln(&s.toRedis, args)
		s.mu.Unlock()
		_, _ = fmt.Fprintf(conn, "-ERR unknown command, with args beginning with: %q\r\n", args)
	}
}

func basic(password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte("user:"+password))
}

func (s *plant) show(texts ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintln(&s.shown, texts...)
}

func (s *plant) command(env testkit.Env, args ...string) int {
	p := testkit.Run(s.t, env, args...)
	s.show(p.Stdout(), p.Logs())
	return p.Wait()
}

func (s *plant) shows(reply testkit.Reply) testkit.Reply {
	s.show(reply.Header, reply.Body)
	return reply
}

func (s *plant) post(p *testkit.Process, path, body string) testkit.Reply {
	return s.shows(testkit.Do(s.t, http.MethodPost, p.URL+path, body, "Sidesign-Token", s.token))
}
