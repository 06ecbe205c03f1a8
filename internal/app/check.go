package app

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/target"
)

// CheckExposure refuses to let the network use the keys by accident.
func (s *Settings) CheckExposure() error {
	host, port, _ := net.SplitHostPort(s.Listen) // What is no address has been reported.
	if port == "" || strings.HasPrefix(s.Listen, "unix:") || target.IsLoopback(host) || s.ClientsFile != "" || s.InsecureNoAuth {
		return nil
	}
	return fmt.Errorf("SIDESIGN_LISTEN: %s is not loopback, so whoever reaches it could use the keys; "+
		"set SIDESIGN_CLIENTS_FILE, or SIDESIGN_INSECURE_NO_AUTH=true if only your agents can reach it", s.Listen)
}

// CheckFiles reports each file that a setting names and that is not there. None
// is ever created in its place: a mistyped path must not cost a new identity.
func (s *Settings) CheckFiles() error {
	return errors.Join(
		s.CheckKeyFiles(),
		checkFile("SIDESIGN_CLIENTS_FILE", s.ClientsFile, "`sidesign client add NAME` creates it"),
		checkFile("SIDESIGN_TLS_CERT_FILE", s.TLSCertFile, "correct the path"),
		checkFile("SIDESIGN_TLS_KEY_FILE", s.TLSKeyFile, "correct the path"),
	)
}

// CheckKeyFiles is [Settings.CheckFiles] for the services' keys alone.
func (s *Settings) CheckKeyFiles() (err error) {
	const remedy = "correct the path, or unset it to use the state directory's key"
	if !s.Sandbox && s.IsOn(achromat.Name) {
		err = errors.Join(
			checkFile("ACHROMAT_AGENT_KEY_FILE", s.AchromatKeyFile, remedy),
			checkFile("SIDESIGN_KEY_PASSPHRASE_FILE", s.KeyPassphraseFile, "correct the path"),
		)
	}
	if !s.Sandbox && s.IsOn(aigent.Name) {
		err = errors.Join(err, checkFile("SIDESIGN_AIGENT_KEY_FILE", s.AIgentKeyFile, remedy))
	}
	return err
}

func checkFile(variable, path, remedy string) error {
	if _, err := os.Stat(path); path != "" && err != nil {
		return fmt.Errorf("%s: cannot open %s: %w; %s", variable, path, errors.Unwrap(err), remedy)
	}
	return nil
}

// CheckRotation reports why the named service's key cannot be replaced.
func (s *Settings) CheckRotation(name string) error {
	urlVariable, fileVariable, file := "SIDESIGN_ACHROMAT_URL", "ACHROMAT_AGENT_KEY_FILE", s.AchromatKeyFile
	if name == aigent.Name {
		urlVariable, fileVariable, file = "SIDESIGN_AIGENT_URL", "SIDESIGN_AIGENT_KEY_FILE", s.AIgentKeyFile
	}
	switch {
	case !s.IsOn(name):
		return fmt.Errorf("%s: is off, so there is nobody to get a key from", urlVariable)
	case file != "":
		return fmt.Errorf("%s: names a key that is yours to replace; unset it to rotate the state directory's key, then copy that to %s", fileVariable, file)
	}
	return nil
}
