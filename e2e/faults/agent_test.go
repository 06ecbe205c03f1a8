//go:build linux

package faults

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"sidesign/internal/testkit"
)

// An agent has one connection. Unlike an [http.Client] it never sends a request
// again, so a second copy at the service is the proxy's doing.
type agent struct {
	net.Conn
	replies *bufio.Reader
}

func dialAgent(network, address string) (*agent, error) {
	conn, err := net.Dial(network, address)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	return &agent{conn, bufio.NewReader(conn)}, nil
}

// connect makes the connection a tunnel.
func (a *agent) connect(authority string) error {
	_, _ = fmt.Fprintf(a, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", authority) // The read will fail too.
	resp, err := http.ReadResponse(a.replies, &http.Request{Method: http.MethodConnect})
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("CONNECT got %s", resp.Status)
	}
	return err
}

// secure starts TLS on the connection.
func (a *agent) secure(config *tls.Config) error {
	conn := tls.Client(a.Conn, config)
	a.Conn, a.replies = conn, bufio.NewReader(conn)
	return conn.Handshake()
}

// trusting returns a client's configuration for host, with the roots in a file.
func trusting(t *testing.T, rootsFile, host string) *tls.Config {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(testkit.ReadFile(t, rootsFile)))
	return &tls.Config{RootCAs: roots, ServerName: host}
}
