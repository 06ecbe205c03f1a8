// Package valkeytest runs a real Valkey or Redis server for a test.
package valkeytest

import (
	"bufio"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Options configures a [Server].
type Options struct {
	Password string
	TLS      bool
	Cluster  bool // of one node

	// IdleSeconds, if not zero, is how long the server lets a connection be idle.
	IdleSeconds int
}

// A Server listens on loopback and saves nothing. It ends with its test.
type Server struct {
	// URL is the value for SIDESIGN_REDIS_URL.
	URL string

	// CAFile is the certificate to trust if the server uses TLS.
	CAFile string

	t       testing.TB
	command []string
	cmd     *exec.Cmd
}

// Start returns a running server. It skips the test unless TEST_VALKEY is 1.
func Start(t testing.TB, opts Options) *Server {
	t.Helper()
	if os.Getenv("TEST_VALKEY") != "1" {
		t.Skip("needs a real server: put valkey-server or redis-server on PATH and set TEST_VALKEY=1")
	}
	valkey, _ := exec.LookPath("valkey-server")
	redis, _ := exec.LookPath("redis-server")
	if valkey == "" && redis == "" {
		t.Fatal("TEST_VALKEY is 1, but neither valkey-server nor redis-server is on PATH")
	}

	s := &Server{t: t}
	dir, scheme, user, portFlag := t.TempDir(), "redis", "", "--port"
	common := []string{cmp.Or(valkey, redis), "--bind", "127.0.0.1", "--dir", dir, "--save", "", "--requirepass", opts.Password}
	common = append(common, "--timeout", strconv.Itoa(opts.IdleSeconds))
	if opts.Cluster {
		common = append(common, "--cluster-enabled", "yes", "--cluster-port", freePort(t))
	}
	if opts.Password != "" {
		user = ":" + opts.Password + "@"
	}
	if opts.TLS {
		scheme, portFlag = "rediss", "--tls-port"
		s.CAFile = filepath.Join(dir, "server.pem")
		writeCertificate(t, s.CAFile)
		common = append(common, "--port", "0", "--tls-auth-clients", "no",
			"--tls-cert-file", s.CAFile, "--tls-key-file", s.CAFile)
	}
	t.Cleanup(s.Kill)

	// The server cannot pick a port, and another test may take the one picked here.
	var output string
	for range 5 {
		port := freePort(t)
		s.URL, s.command = scheme+"://"+user+"127.0.0.1:"+port, slices.Concat(common, []string{portFlag, port})
		if output = s.start(); s.cmd != nil {
			return s
		}
	}
	t.Fatalf("the server did not start:\n%s", output)
	return nil
}

// start leaves s.cmd nil, and returns the server's output, if it did not come up.
func (s *Server) start() string {
	cmd := exec.Command(s.command[0], s.command[1:]...)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		s.t.Fatal(err)
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	var output strings.Builder
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.Contains(lines.Text(), "Ready to accept connections") {
			go func() { _, _ = io.Copy(io.Discard, stdout) }()
			s.cmd = cmd
			return ""
		}
		output.WriteString(lines.Text() + "\n")
	}
	_ = cmd.Wait()
	return output.String()
}

// Kill ends the server without warning. Its data is lost.
func (s *Server) Kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill()
		_ = s.cmd.Wait()
		s.cmd = nil
	}
}

// Restart brings up an empty server on the same address.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	if output := s.start(); s.cmd == nil {
		s.t.Fatalf("the server did not start again:\n%s", output)
	}
}

func freePort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

// writeCertificate saves the standard library's test certificate for loopback,
// and its key. It is the same every time, as it must be: a process reads
// SSL_CERT_FILE only once.
func writeCertificate(t testing.TB, path string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	pair := server.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
}
