package signer

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"sidesign/internal/text/textfile"
)

// ErrPassphrase is wrapped by the error for an OpenSSH key whose passphrase is
// missing or wrong.
var ErrPassphrase = errors.New("the key is protected by a passphrase")

var (
	errPublic  = errors.New("it holds a public key; use the private key that belongs to it")
	errDamaged = errors.New("the key is damaged; restore it from a backup")
)

// A Key is an agent's Ed25519 identity. It is safe for concurrent use, and no
// way of printing or marshalling it, other than MarshalPEM, shows the secret.
type Key struct {
	public  string
	private func() ed25519.PrivateKey // A closure is opaque to reflection.
}

func newKey(private ed25519.PrivateKey) *Key {
	// Derived afresh: a damaged OpenSSH file can pair a seed with the wrong
	// public half, and signing with such a pair can reveal the secret.
	private = ed25519.NewKeyFromSeed(private.Seed())
	return &Key{
		public:  base64.RawURLEncoding.EncodeToString(private[ed25519.SeedSize:]),
		private: func() ed25519.PrivateKey { return private },
	}
}

// GenerateKey returns a new, unregistered key.
func GenerateKey() *Key {
	var seed [ed25519.SeedSize]byte
	rand.Read(seed[:])
	return newKey(ed25519.NewKeyFromSeed(seed[:]))
}

// ParseKey reads an Ed25519 private key in unencrypted PKCS#8 PEM or OpenSSH
// form. The passphrase is used only for an encrypted OpenSSH key, and may be
// nil. Errors say what is wrong with the data, and quote none of it.
func ParseKey(data, passphrase []byte) (*Key, error) {
	text := textfile.Clean(data)
	switch {
	case len(text) == 0:
		return nil, errors.New("it is empty; restore the key from a backup")
	case bytes.HasPrefix(text, []byte("ssh-")), bytes.HasPrefix(text, []byte("ecdsa-")):
		return nil, errPublic
	case !bytes.Contains(text, []byte("-----BEGIN ")):
		return nil, errors.New("it is not a PEM file; expected an Ed25519 private key in PKCS#8 or OpenSSH form")
	}
	err := cmp.Or(textfile.CheckPEM(text), errDamaged)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			return parseBlock(block, passphrase)
		}
		if strings.HasSuffix(block.Type, "PUBLIC KEY") || block.Type == "CERTIFICATE" {
			err = errPublic
		}
	}
	return nil, err
}

func parseBlock(block *pem.Block, passphrase []byte) (*Key, error) {
	switch block.Type {
	case "PRIVATE KEY", "OPENSSH PRIVATE KEY":
	case "ENCRYPTED PRIVATE KEY":
		return nil, errors.New("it is an encrypted PKCS#8 key; decrypt a copy with `openssl pkey -in FILE -out COPY`")
	default:
		return nil, wrongType(strings.TrimSuffix(block.Type, " PRIVATE KEY"))
	}

	text := pem.EncodeToMemory(block)
	parsed, err := ssh.ParseRawPrivateKey(text)
	if _, encrypted := errors.AsType[*ssh.PassphraseMissingError](err); encrypted {
		if len(passphrase) == 0 {
			return nil, fmt.Errorf("%w, and none was given", ErrPassphrase)
		}
		if parsed, err = ssh.ParseRawPrivateKeyWithPassphrase(text, passphrase); errors.Is(err, x509.IncorrectPasswordError) {
			return nil, fmt.Errorf("%w, and the one given is wrong", ErrPassphrase)
		}
	}
	if err != nil {
		return nil, errDamaged
	}
	switch key := parsed.(type) {
	case ed25519.PrivateKey:
		return newKey(key), nil
	case *ed25519.PrivateKey:
		return newKey(*key), nil
	default:
		algorithm, _, _ := strings.Cut(strings.TrimPrefix(fmt.Sprintf("%T", key), "*"), ".")
		return nil, wrongType(strings.ToUpper(algorithm))
	}
}

func wrongType(algorithm string) error {
	return fmt.Errorf("it holds a key of type %.16s, and Achromat accepts only Ed25519", algorithm)
}

// PublicKey returns the key's public half as the service names it: 43
// characters of base64url.
func (k *Key) PublicKey() string { return k.public }

// String returns the public key.
func (k *Key) String() string { return k.public }

// MarshalPEM returns the secret key as unencrypted PKCS#8 PEM, the form that
// Achromat's own clients use.
func (k *Key) MarshalPEM() []byte {
	der, _ := x509.MarshalPKCS8PrivateKey(k.private()) // It fails only for unknown key types.
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}
