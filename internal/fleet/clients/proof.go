package clients

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"strings"
	"unicode"
)

// The labels that start a [Proof].
const (
	HashLabel = "sha256:" // then a token's hash
	OIDCLabel = "oidc:"   // then the subject of a token from the issuer
	TLSLabel  = "tls:"    // then a certificate's URI or DNS name
)

// A Proof is one thing that a client is known by, as the file spells it, but
// in lower case where case does not count. It is no secret. A subject or a name
// that ends in * stands for all that start so.
type Proof string

// ParseProof reads the second field of a client's line. Errors do not quote it.
func ParseProof(field string) (Proof, error) {
	label, rest, _ := strings.Cut(field, ":")
	switch label = strings.ToLower(label) + ":"; {
	case label == HashLabel:
		if hash, err := hex.DecodeString(rest); err != nil || len(hash) != sha256.Size {
			return "", errors.New("the hash is not sha256: and 64 hex digits; delete the line and run `sidesign client add NAME`")
		}
		return Proof(strings.ToLower(field)), nil
	case label != OIDCLabel && label != TLSLabel:
		return "", errors.New("after the name comes sha256: and 64 hex digits, oidc:SUBJECT or tls:NAME, and then any options")
	case rest == "":
		return "", errors.New("the subject must follow " + label + " with no space between")
	case strings.Contains(strings.TrimSuffix(rest, "*"), "*"):
		return "", errors.New("a * can stand only at the end of a subject")
	case strings.ContainsFunc(rest, func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune(" #\"'\uFFFD", r) }):
		return "", errors.New("a subject cannot hold spaces, quotes, # or invisible characters; a last * matches any rest")
	case label == TLSLabel && !strings.Contains(rest, ":"):
		rest = strings.ToLower(rest) // It is a DNS name.
	}
	return Proof(label + rest), nil
}

func hashOf(token string) Proof {
	hash := sha256.Sum256([]byte(token))
	return Proof(HashLabel + hex.EncodeToString(hash[:]))
}

func (p Proof) isHash() bool { return strings.HasPrefix(string(p), HashLabel) }

// Short returns p with a hash cut to as much as tells a client's tokens apart.
func (p Proof) Short() string {
	if p.isHash() {
		return string(p[:len(HashLabel)+8])
	}
	return string(p)
}

// subjectsOf returns the URIs and DNS names in a certificate, with their label.
func subjectsOf(certificate *x509.Certificate) []string {
	var subjects []string
	for _, uri := range certificate.URIs {
		subjects = append(subjects, TLSLabel+uri.String())
	}
	for _, name := range certificate.DNSNames {
		if !strings.Contains(name, ":") { // A DNS name must not pass for a URI.
			subjects = append(subjects, TLSLabel+strings.ToLower(name))
		}
	}
	return subjects
}
