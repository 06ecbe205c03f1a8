package ca

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"sidesign/internal/state"
	"sidesign/internal/textfile"
)

// WriteBundle writes the certificates for agents to trust: the CA's, and those
// that they trusted before, since naming a bundle replaces a client's own roots.
// The latter come from rootsFile if that is set, else from the system, else
// from the roots built into the program; and from those extraFiles that exist.
func (a *Authority) WriteBundle(path, rootsFile string, extraFiles ...string) error {
	if old, err := os.ReadFile(path); err == nil && !isBundle(old) || filepath.Clean(path) == a.dir.Path(CertFile) {
		return fmt.Errorf("%s is not a bundle of certificates, and is not written over; name another file", path)
	}
	roots, err := readRoots(path, rootsFile)
	if err != nil {
		return err
	}
	for _, file := range extraFiles {
		data, _ := os.ReadFile(file)
		roots = append(roots, certificatesIn(data)...)
	}
	var ours [][]byte
	for _, root := range a.roots {
		ours = append(ours, root.Raw)
	}
	var content []byte
	seen := map[string]bool{}
	for _, der := range slices.Concat(ours, roots) {
		if !seen[string(der)] {
			seen[string(der)] = true
			content = append(content, encodeCertificate(der)...)
		}
	}
	// Readable by all: the agent often runs as another user.
	return state.Dir(filepath.Dir(path)).Replace(filepath.Base(path), content, 0o644)
}

func isBundle(data []byte) bool {
	return len(textfile.Lines(data)) == 0 || certificatesIn(data) != nil && !bytes.Contains(data, []byte("PRIVATE KEY"))
}

func readRoots(bundlePath, rootsFile string) ([][]byte, error) {
	if rootsFile != "" {
		data, err := os.ReadFile(rootsFile)
		if err == nil {
			return certificatesIn(data), nil
		}
		// Where agents share our environment, it names the bundle that is yet to be written.
		if !errors.Is(err, fs.ErrNotExist) || filepath.Clean(rootsFile) != filepath.Clean(bundlePath) {
			return nil, fmt.Errorf("SSL_CERT_FILE: %w", err)
		}
	}
	// crypto/x509 does not give out the system's roots. These are where Unix systems keep them.
	for _, path := range []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"} {
		if data, err := os.ReadFile(path); err == nil && len(data) > 0 {
			return certificatesIn(data), nil
		}
	}
	var roots [][]byte
	for root := range bundle.Roots() {
		if root.Constraint == nil { // A PEM file cannot say that a root is trusted only in part.
			roots = append(roots, root.Certificate)
		}
	}
	return roots, nil
}

// certificatesIn leaves out everything else that a PEM file may hold, keys above all.
func certificatesIn(data []byte) [][]byte {
	var certificates [][]byte
	for block, rest := pem.Decode(textfile.Clean(data)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, block.Bytes)
		}
	}
	return certificates
}
