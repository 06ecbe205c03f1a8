package signer

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func fixture(tb testing.TB, name string) string {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

// publicKeyOf reads the public half from the file in which the key's maker wrote it.
func publicKeyOf(t *testing.T, name string) string {
	text := fixture(t, name+".pub")
	var raw []byte
	if block, _ := pem.Decode([]byte(text)); block != nil {
		public, err := x509.ParsePKIXPublicKey(block.Bytes)
		if err != nil {
			t.Fatal(err)
		}
		raw = public.(ed25519.PublicKey)
	} else {
		raw, _ = base64.StdEncoding.DecodeString(strings.Fields(text)[1])
	}
	return base64.RawURLEncoding.EncodeToString(raw[len(raw)-ed25519.PublicKeySize:])
}

func TestKeysAreReadAsToolsWriteAndPeopleSaveThem(t *testing.T) {
	savings := map[string]func(string) string{
		"clean":            func(s string) string { return s },
		"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":               func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"BOM":              func(s string) string { return "\ufeff" + s },
		"blank lines":      func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", "\n \n") },
		"indented":         func(s string) string { return "  " + strings.ReplaceAll(s, "\n", " \n  ") },
		"no final newline": strings.TrimSpace,
		"public key first": func(s string) string { return fixture(t, "node.pub") + s },
		"PowerShell": func(s string) string {
			out, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return out
		},
	}
	for _, name := range []string{"python", "node", "openssl", "openssh", "openssh-encrypted"} {
		for how, save := range savings {
			key, err := ParseKey([]byte(save(fixture(t, name+".pem"))), []byte("open sesame"))
			if err != nil || key.PublicKey() != publicKeyOf(t, name) {
				t.Errorf("%s, %s: got %v, %v; want %s", name, how, key, err, publicKeyOf(t, name))
			}
		}
	}
}

func TestAnUnusableKeyIsExplainedAndNotQuoted(t *testing.T) {
	good := fixture(t, "python.pem")
	for _, c := range []struct{ data, cause string }{
		{"", "empty"},
		{"\ufeff\r\n\r\n", "empty"},
		{"000102030405060708090a0b0c0d0e0f", "not a PEM file"},
		{good[:60], "damaged"},
		{strings.Replace(good, "MC4C", "AAAA", 1), "damaged"},
		{fixture(t, "rsa.pem"), "type RSA"},
		{fixture(t, "rsa-pkcs1.pem"), "type RSA"},
		{fixture(t, "openssh-rsa.pem"), "type RSA"},
		{fixture(t, "p256.pem"), "type ECDSA"},
		{fixture(t, "python.pub"), "public key"},
		{fixture(t, "openssh.pub"), "public key"},
		{fixture(t, "pkcs8-encrypted.pem"), "encrypted PKCS#8"},
	} {
		_, err := ParseKey([]byte(c.data), nil)
		if err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Fatalf("%.40q: got %v, want %q", c.data, err, c.cause)
		}
		for word := range strings.FieldsSeq(c.data) {
			if len(word) > 20 && strings.Contains(err.Error(), word[:20]) {
				t.Errorf("%v quotes the file", err)
			}
		}
	}
}

func TestAMissingPassphraseIsToldFromAWrongOne(t *testing.T) {
	for passphrase, want := range map[string]string{"": "none was given", "open barley": "is wrong"} {
		_, err := ParseKey([]byte(fixture(t, "openssh-encrypted.pem")), []byte(passphrase))
		if !errors.Is(err, ErrPassphrase) || !strings.Contains(err.Error(), want) {
			t.Errorf("with %q: got %v, want %q", passphrase, err, want)
		}
	}
}

func TestAKeyIsWrittenAsPythonWritesIt(t *testing.T) {
	written := []byte(fixture(t, "python.pem"))
	if key, err := ParseKey(written, nil); err != nil || !bytes.Equal(key.MarshalPEM(), written) {
		t.Errorf("the key did not come back byte for byte: %v", err)
	}
}

func TestPrintingAKeyShowsNoSecret(t *testing.T) {
	key := vectorKey()
	marshalled, _ := json.Marshal(struct{ Key fmt.Stringer }{key})
	printed := string(marshalled)
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%x", "%d"} {
		printed += fmt.Sprintf(verb+verb, key, *key)
	}
	for _, secret := range []string{"1 2 3 4", "0x1, 0x2, 0x3", "01020304", "AAECAwQF"} {
		if strings.Contains(printed, secret) {
			t.Errorf("the seed shows in %s", printed)
		}
	}
}

func FuzzParseKey(f *testing.F) {
	files, _ := filepath.Glob("testdata/*.p*")
	for _, file := range files {
		f.Add([]byte(fixture(f, filepath.Base(file))))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		key, err := ParseKey(data, nil)
		if err != nil {
			return
		}
		if again, err := ParseKey(key.MarshalPEM(), nil); err != nil || again.PublicKey() != key.PublicKey() {
			t.Fatalf("%v came back as %v, %v", key, again, err)
		}
		public, _ := base64.RawURLEncoding.DecodeString(key.PublicKey())
		signature, _ := key.SignMessage(t.Context(), data)
		if !ed25519.Verify(public, data, signature) {
			t.Error("the key's signature does not verify")
		}
	})
}
