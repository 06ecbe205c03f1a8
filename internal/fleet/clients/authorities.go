package clients

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"

	"sidesign/internal/text/textfile"
)

// ReadAuthorities returns the CA certificates in a PEM file. One that is damaged
// is a fault, since passing over it would lock its clients out unexplained.
func ReadAuthorities(path string) ([]*x509.Certificate, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data = textfile.Clean(data)
	var authorities []*x509.Certificate
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d: %w", len(authorities)+1, err)
		}
		authorities = append(authorities, certificate)
	}
	switch begun := strings.Count(string(data), "-----BEGIN CERTIFICATE-----"); {
	case begun == 0:
		return nil, errors.New("it holds no PEM certificate; give the certificate of the CA that signs the clients'")
	case begun != len(authorities):
		return nil, errors.New("a certificate in it is cut short or has lost its line ends; copy it again")
	}
	return authorities, nil
}
