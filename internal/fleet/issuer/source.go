package issuer

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"sidesign/internal/net/target"
)

const (
	// Kubernetes stands in an issuer's URL's place for the cluster that we run in.
	Kubernetes = "kubernetes"

	accountDir    = "/var/run/secrets/kubernetes.io/serviceaccount"
	discoveryPath = "/.well-known/openid-configuration"
	clusterKeys   = "/openid/v1/jwks"

	maxDocument  = 1 << 20
	maxRedirects = 3
)

// A Source is where an issuer publishes its keys. Make one with [Address.Source].
type Source interface {
	fmt.Stringer
	fetch(ctx context.Context) (*published, error)
}

// published is what an issuer says of itself.
type published struct {
	Name    string            `json:"issuer"` // as its tokens give it
	KeysURL string            `json:"jwks_uri"`
	Keys    []json.RawMessage `json:"-"`
}

// An Address names an issuer: by its URL, or as the cluster that sidesign runs in.
type Address struct{ url *url.URL }

// ParseAddress reads an issuer's URL, or [Kubernetes].
func ParseAddress(setting string) (*Address, error) {
	if strings.EqualFold(setting, Kubernetes) {
		return new(Address), nil
	}
	u, err := url.Parse(setting)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return nil, errors.New("must look like https://HOST or https://HOST/PATH, or be kubernetes")
	case u.User != nil || strings.ContainsAny(setting, "?#") || strings.Contains(u.Path, "/.well-known/"):
		return nil, errors.New("must be the issuer as its tokens' iss names it, with no user, query or /.well-known/ path")
	case u.Scheme != "https" && !isLocalHTTP(u):
		return nil, errors.New("must use https: plain http is allowed only for loopback")
	}
	return &Address{u}, nil
}

// IsCluster reports whether the issuer is the cluster that sidesign runs in.
func (a *Address) IsCluster() bool { return a.url == nil }

// Source returns where the issuer publishes its keys. One outside the cluster is reached through transport.
func (a *Address) Source(transport http.RoundTripper) (Source, error) {
	if !a.IsCluster() {
		return provider{a.url, transport}, nil
	}
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, errors.New("kubernetes works only in a pod, where KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT " +
			"are set; elsewhere give the issuer's URL")
	}
	return cluster{"https://" + net.JoinHostPort(host, port), accountDir}, nil
}

func isLocalHTTP(u *url.URL) bool {
	return u.Scheme == "http" && target.IsLoopback(target.Hostname(u.Host))
}

// A provider is an issuer that anybody may ask.
type provider struct {
	url       *url.URL
	transport http.RoundTripper
}

func (p provider) String() string { return p.url.String() }

func (p provider) fetch(ctx context.Context) (*published, error) {
	r := reader{client: &http.Client{Transport: p.transport, CheckRedirect: func(req *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return http.ErrUseLastResponse
		}
		return p.checkURL(req.URL)
	}}}
	base := strings.TrimSuffix(p.String(), "/")
	found, err := r.discover(ctx, base)
	if err != nil {
		return nil, err
	}
	if strings.TrimSuffix(found.Name, "/") != base {
		return nil, fmt.Errorf("the issuer at %s calls itself %.200q; if that is the one you mean, "+
			"put it in SIDESIGN_OIDC_ISSUER", p, found.Name)
	}
	keysURL, err := url.Parse(found.KeysURL)
	if err != nil || p.checkURL(keysURL) != nil {
		return nil, fmt.Errorf("the issuer's jwks_uri, %.200q, is not an https URL", found.KeysURL)
	}
	found.Keys, err = r.keys(ctx, found.KeysURL)
	return found, err
}

// checkURL refuses a place from which keys could be changed on their way.
func (p provider) checkURL(u *url.URL) error {
	if u.Scheme != "https" && (!isLocalHTTP(u) || !isLocalHTTP(p.url)) {
		return errors.New("keys are fetched over https only")
	}
	return nil
}

// A cluster is the API server of the pod that we run in. It shows its keys to
// every ServiceAccount.
type cluster struct{ origin, accountDir string }

func (cluster) String() string { return Kubernetes }

// fetch sends the pod's token to the API server alone: not through a proxy, not
// after a redirect, and not to the jwks_uri, which is the server's advertised
// address and often out of a pod's reach.
func (c cluster) fetch(ctx context.Context) (*published, error) {
	// The kubelet renews both files.
	token, tokenErr := os.ReadFile(filepath.Join(c.accountDir, "token"))
	ca, caErr := os.ReadFile(filepath.Join(c.accountDir, "ca.crt"))
	if err := cmp.Or(tokenErr, caErr); err != nil {
		return nil, fmt.Errorf("cannot read the pod's ServiceAccount: %w; set automountServiceAccountToken: true", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca) // With none, the handshake fails and says why.
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots}, TLSHandshakeTimeout: fetchTimeout, DisableKeepAlives: true,
	}
	r := reader{
		client: &http.Client{
			Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		token: strings.TrimSpace(string(token)),
	}
	found, err := r.discover(ctx, c.origin)
	if err != nil {
		return nil, err
	}
	found.Keys, err = r.keys(ctx, c.origin+clusterKeys)
	return found, err
}

// A reader gets an issuer's two documents. go-oidc's own would read a reply of
// any size, quote it in errors, and fetch for every token with an unknown key.
type reader struct {
	client *http.Client
	token  string
}

func (r reader) discover(ctx context.Context, base string) (*published, error) {
	var found published
	if err := r.get(ctx, base+discoveryPath, &found); err != nil {
		return nil, err
	}
	if found.Name == "" {
		return nil, fmt.Errorf("%s names no issuer", base+discoveryPath)
	}
	return &found, nil
}

func (r reader) keys(ctx context.Context, address string) ([]json.RawMessage, error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := r.get(ctx, address, &set); err != nil {
		return nil, err
	}
	if set.Keys == nil { // An empty list withdraws every key. This is some other document.
		return nil, fmt.Errorf("%s has no list of keys", address)
	}
	return set.Keys, nil
}

func (r reader) get(ctx context.Context, address string, document any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Cache-Control", "no-cache")
	if r.token != "" {
		req.Header.Set("Authorization", "Bearer "+r.token)
	}
	resp, err := r.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %d %s", address, resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxDocument)).Decode(document); err != nil {
		return fmt.Errorf("%s does not give JSON of at most 1 MiB: %w", address, err)
	}
	return nil
}
