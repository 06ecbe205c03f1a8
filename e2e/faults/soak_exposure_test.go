//go:build linux

package faults

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sidesign/internal/testkit"
)

// An exposure is a soak's secrets, and a file for each place where one might show.
// They are searched at the end, as only then are all the keys known.
type exposure struct {
	t       *testing.T
	secrets planted

	replies, logs, admin, valkey, achromat, aigent *os.File
}

func newExposure(t *testing.T) *exposure {
	dir := t.TempDir()
	create := func(name string) *os.File {
		file, err := os.Create(filepath.Join(dir, name))
		must(t, err)
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	return &exposure{
		t: t, secrets: planted{}, replies: create("replies"), logs: create("logs"), admin: create("metrics and status"),
		valkey: create("Valkey's commands"), achromat: create("Achromat's requests"), aigent: create("AIgent's requests"),
	}
}

func (e *exposure) invent(name string) string {
	e.secrets[name] = []byte((rand.Text() + rand.Text())[:36])
	return string(e.secrets[name])
}

func (e *exposure) add(place *os.File, texts ...any) {
	if _, err := fmt.Fprintln(place, texts...); err != nil {
		e.t.Error(err)
	}
}

func (e *exposure) wantNoSecrets(keys stateFiles, auditFile string) {
	t := e.t
	for name, content := range keys {
		if strings.HasPrefix(name, "achromat_") {
			block, _ := pem.Decode([]byte(content))
			key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
			must(t, err)
			e.secrets["Achromat key of "+name] = key.(ed25519.PrivateKey).Seed()
		}
	}
	for key, names := range keys.keys(t) {
		if strings.HasPrefix(names[0], aigentKeyFile) {
			e.secrets["AIgent key of "+names[0]] = []byte(strings.TrimPrefix(key, "sandbox_"))
		}
	}

	// Each place comes with a sign that what goes there was really caught.
	places := map[string]string{
		e.replies.Name(): "quoted Bearer sidesign-placeholder", e.logs.Name(): `"msg":"request"`, e.admin.Name(): "sidesign_requests_total",
		e.achromat.Name(): "Achromat-Nonce", e.aigent.Name(): "Bearer sandbox_", auditFile: `"verdict"`,
	}
	if e.secrets["Valkey password"] != nil {
		places[e.valkey.Name()] = "sidesign:"
	}
	searched := 0
	for path, sign := range places {
		text, secrets := testkit.ReadFile(t, path), e.secrets
		if !strings.Contains(text, sign) {
			t.Errorf("there is no %q in %s", sign, filepath.Base(path))
		}
		if path == e.aigent.Name() {
			secrets = secrets.without("AIgent key")
		}
		secrets.wantHidden(t, filepath.Base(path), text)
		searched += len(text)
	}
	t.Logf("searched %d MB for %d secrets", searched/1e6, len(e.secrets))
}
