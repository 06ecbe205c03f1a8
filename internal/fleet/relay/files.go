package relay

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"sidesign/internal/net/upstream"
	"sidesign/internal/text/textfile"
)

// A token says to the signer who we are. No way of printing it shows the secret.
type token struct{ secret func() string }

// AddTo implements [upstream.Credential].
func (t *token) AddTo(req *http.Request) error {
	req.Header.Set("Authorization", "Bearer "+t.secret())
	return nil
}

// LoadToken has requests carry the token at path from now on. On error nothing changes.
func (t *Transport) LoadToken(path string) error {
	data, err := readFile(path)
	if err != nil {
		return err
	}
	lines := textfile.Lines(data)
	switch {
	case len(lines) == 0:
		return fmt.Errorf("%s is empty; put the token for the signer in it", path)
	case len(lines) > 1 || strings.ContainsFunc(lines[0], func(r rune) bool { return r <= ' ' || r > '~' || r == '"' }):
		return fmt.Errorf("%s has several lines, spaces, quotes or characters that no token has; it must hold the token alone",
			path)
	}
	t.secrets.Add(lines[0]) // First, so that no reply can quote a token that is not yet hidden.
	t.token.Store(&token{func() string { return lines[0] }})
	return nil
}

// LoadCA has new connections trust only the certificates at path. On error nothing changes.
func (t *Transport) LoadCA(path string) error {
	data, err := readFile(path)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(textfile.Clean(data)) {
		return fmt.Errorf("%s holds no PEM certificate; it must hold the CA of the signer's certificate", path)
	}
	t.signer.Swap(t.newClient(roots)).transport.CloseIdleConnections()
	return nil
}

// readFile leaves path out of its error, since a secret may have been given in its place.
func readFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the file that it names (%w); it must be the path of a file", errors.Unwrap(err))
	}
	return data, nil
}

// A signerClient is the connections to the signer under one set of roots.
type signerClient struct {
	transport *http.Transport
	client    *upstream.Client
}

func (t *Transport) newClient(roots *x509.CertPool) *signerClient {
	transport := t.opts.Egress.Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	if t.opts.Signer.Scheme == "http" {
		transport.Proxy = nil // A proxy could read the token.
	}
	return &signerClient{transport, upstream.NewClient(t.opts.Signer, upstream.Options{
		Transport: transport, Timeout: t.opts.Timeout + headStart, UserAgent: t.opts.UserAgent, IsSigner: true,
	})}
}
