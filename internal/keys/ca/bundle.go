package ca

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"sidesign/internal/keys/state"
	"sidesign/internal/text/textfile"
)

// WriteBundle writes the certificates for agents to trust: the CA's, and those
// that they trusted before, since naming a bundle replaces a client's own roots.
// The latter come from rootsFile if that is set, else from the system, else
// from the roots built into the program; and from those extraFiles that exist.
func (a *Authority) WriteBundle(path, rootsFile string, extraFiles ...string) error {
	roots, err := prepareBundle(a.dir, isSandbox(a.roots[0]), path, rootsFile)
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
	// Readable by all: the agent often runs as another user.
	return state.Dir(filepath.Dir(path)).Replace(filepath.Base(path), encodeAll(slices.Concat(ours, roots)), 0o644)
}

// CheckBundle reports why the state directory's CA could not write a bundle at path. It writes nothing.
func CheckBundle(dir state.Dir, path, rootsFile string) error {
	if _, err := prepareBundle(dir, false, path, rootsFile); err != nil {
		return err
	}
	return state.Dir(filepath.Dir(path)).CheckCreate()
}

// prepareBundle returns the roots for a bundle, if one may be written at path.
func prepareBundle(dir state.Dir, sandbox bool, path, rootsFile string) ([][]byte, error) {
	if err := checkReplaceable(dir, sandbox, path); err != nil {
		return nil, fmt.Errorf("%s is not written over: %w", path, err)
	}
	return readRoots(path, rootsFile)
}

// OfferWgetrc puts a file that names the bundle beside it, unless there is one, for
// agents' SYSTEM_WGETRC. Built on GnuTLS, wget takes certificates from no variable.
func OfferWgetrc(bundlePath string) error {
	bundlePath, err := filepath.Abs(bundlePath)
	if err != nil {
		return err
	}
	dir, name := state.Dir(filepath.Dir(bundlePath)), filepath.Base(bundlePath)+".wgetrc"
	if _, err := os.Lstat(dir.Path(name)); err == nil {
		return nil
	}
	return dir.Replace(name, []byte("ca_certificate = "+bundlePath+"\n"), 0o644)
}

// checkReplaceable allows only what can be lost without harm: no file, an empty one,
// or a bundle that some sidesign wrote. Every release starts those with its stored root.
func checkReplaceable(dir state.Dir, sandbox bool, path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not a plain file; name another")
	case isCertFile(dir, path, info):
		return errors.New("it is a CA's own certificate; name another file")
	}
	old, err := os.ReadFile(path)
	if err != nil || len(textfile.Lines(old)) == 0 {
		return err
	}
	certificates := certificatesIn(old)
	var first *x509.Certificate
	if len(certificates) > 0 && bytes.Equal(encodeAll(certificates), textfile.Clean(old)) { // No key or comment is in it.
		first, _ = x509.ParseCertificate(certificates[0])
	}
	switch {
	case first == nil || !strings.HasPrefix(first.Subject.CommonName, namePrefix):
		return errors.New("it is not a bundle that sidesign wrote; name another file, " +
			"and give SSL_CERT_FILE the certificates to include")
	case sandbox && !isSandbox(first):
		return errors.New("a real proxy's agents may rely on it, and this is a sandbox; name another file, " +
			"or delete it if none do")
	}
	return nil
}

// isCertFile recognises our CertFile by any path, and that of another state directory.
func isCertFile(dir state.Dir, path string, info fs.FileInfo) bool {
	if own, err := os.Stat(dir.Path(CertFile)); err == nil && os.SameFile(own, info) {
		return true
	}
	target, _ := filepath.EvalSymlinks(path)
	_, err := os.Stat(filepath.Join(filepath.Dir(target), KeyFile))
	return err == nil && filepath.Base(target) == CertFile
}

func isSandbox(root *x509.Certificate) bool {
	return slices.Contains(root.Subject.Organization, sandboxOrganization)
}

// encodeAll leaves out repeats.
func encodeAll(certificates [][]byte) (content []byte) {
	seen := map[string]bool{}
	for _, der := range certificates {
		if !seen[string(der)] {
			seen[string(der)] = true
			content = append(content, encodeCertificate(der)...)
		}
	}
	return content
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
	for _, path := range []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"} {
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
