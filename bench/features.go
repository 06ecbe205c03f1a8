//go:build linux

package main

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"time"
)

// features measures what each optional part costs, against plain recalls.
func (r *rig) features(rounds int) {
	r.throughput(rounds,
		r.sidesign("recalls"),
		r.sidesign("cached recalls", "SIDESIGN_RECALL_CACHE_TTL=1h", "SIDESIGN_ACHROMAT_URL=http://"+r.hitAddr),
		r.withClients(10), r.withClients(1000), r.withOIDC(), r.relay(), r.withSSHAgent(),
		r.calibrating("calibrations"),
		r.calibrating("calibrations with the audit file", "SIDESIGN_AUDIT_FILE="+r.path("audit.jsonl")),
	)
}

// unlimited keeps the shares from refusing the load.
const unlimited = "SIDESIGN_RECALL_LIMIT=1000000000"

// withClients returns a signer whose load comes from n clients in turn.
func (r *rig) withClients(n int) *proxy {
	var lines strings.Builder
	tokens := make([]string, n)
	for i := range tokens {
		tokens[i] = "sdsn_" + rand.Text()
		fmt.Fprintf(&lines, "team-%d sha256:%x\n", i, sha256.Sum256([]byte(tokens[i])))
	}
	p := r.sidesign(fmt.Sprint(n, " clients"), "SIDESIGN_CLIENTS_FILE="+r.write(lines.String()), unlimited)
	p.tokens = tokens
	return p
}

// relay returns a relay before a signer. Its CPU and memory are the relay's alone.
func (r *rig) relay() *proxy {
	signer := r.withClients(1)
	return r.sidesign("a relay and its signer", "SIDESIGN_SIGNER_URL="+signer.url,
		"SIDESIGN_SIGNER_TOKEN_FILE="+r.write(signer.tokens[0]))
}

// withOIDC returns a signer whose load carries one RS256 token, as a pod's does.
func (r *rig) withOIDC() *proxy {
	key, encode := must(rsa.GenerateKey(rand.Reader, 2048)), base64.RawURLEncoding.EncodeToString
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json") // One document serves for discovery and for the keys.
		fmt.Fprintf(w,
			`{"issuer":"http://%s","jwks_uri":"http://%[1]s/keys","keys":[{"kty":"RSA","kid":"1","alg":"RS256","e":"AQAB","n":%q}]}`,
			req.Host, encode(key.N.Bytes()))
	}))
	signed := encode([]byte(`{"alg":"RS256","kid":"1"}`)) + "." +
		encode(fmt.Appendf(nil, `{"iss":%q,"aud":"sidesign","sub":"bench","exp":%d}`, issuer.URL,
			time.Now().Add(time.Hour).Unix()))
	digest := sha256.Sum256([]byte(signed))
	p := r.sidesign("an OIDC token", "SIDESIGN_OIDC_ISSUER="+issuer.URL, "SIDESIGN_CLIENTS_FILE="+r.write("team oidc:bench\n"),
		unlimited)
	p.tokens = []string{signed + "." + encode(must(rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])))}
	return p
}

// withSSHAgent returns a signer whose key is in OpenSSH's agent.
func (r *rig) withSSHAgent() *proxy {
	socket := r.path("agent.sock")
	r.launch("ssh-agent", exec.Command("ssh-agent", "-D", "-a", socket), func() bool {
		_, err := os.Stat(socket)
		return err == nil
	})
	r.exec("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", r.path("id"))
	r.exec("env", "SSH_AUTH_SOCK="+socket, "ssh-add", "-q", r.path("id"))
	return r.sidesign("ssh-agent", "SSH_AUTH_SOCK="+socket, "SIDESIGN_SSH_AGENT_KEY_FILE="+r.path("id.pub"))
}

func (r *rig) calibrating(name string, settings ...string) *proxy {
	p := r.sidesign(name, settings...)
	p.path = "/api/v1/calibrate"
	return p
}

// sigv4 returns the aws-sigv4-proxy at the given path, signing with made-up credentials.
func (r *rig) sigv4(binary string) *proxy {
	addr := freeAddr()
	cmd := exec.Command(binary, "--port", addr, "--name", "execute-api", "--region", "us-east-1", "--host", r.plainAddr,
		"--upstream-url-scheme", "http")
	cmd.Env = []string{
		"AWS_ACCESS_KEY_ID=bench", "AWS_SECRET_ACCESS_KEY=bench", "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true",
	}
	return r.start("aws-sigv4-proxy", addr, addr, cmd)
}
