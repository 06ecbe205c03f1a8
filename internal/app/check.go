package app

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/state"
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
	const remedy = "correct the path"
	err := errors.Join(
		s.CheckKeyFiles(),
		s.CheckClientsFile(),
		checkFile("SIDESIGN_TLS_CERT_FILE", s.TLSCertFile, remedy),
		checkSecretFile("SIDESIGN_TLS_KEY_FILE", s.TLSKeyFile, remedy),
		checkFile("SIDESIGN_TLS_CLIENT_CA_FILE", s.TLSClientCAFile, remedy),
	)
	if s.IsRelay() {
		return errors.Join(err,
			checkSecretFile("SIDESIGN_SIGNER_TOKEN_FILE", s.SignerTokenFile, remedy),
			checkFile("SIDESIGN_SIGNER_CA_FILE", s.SignerCAFile, remedy))
	}
	if s.Screen != "off" {
		err = errors.Join(err, checkFile("SIDESIGN_SCREEN_PATTERNS_FILE", s.ScreenPatternsFile, remedy))
	}
	if s.SSHAgentKeyFile != "" && s.holdsKeyFor(achromat.Name) && os.Getenv("SSH_AUTH_SOCK") == "" {
		err = errors.Join(err, errors.New("SSH_AUTH_SOCK: is not set, and SIDESIGN_SSH_AGENT_KEY_FILE needs it; name the agent's socket"))
	}
	return err
}

// CheckClientsFile is [Settings.CheckFiles] for the clients file alone.
func (s *Settings) CheckClientsFile() error {
	return checkSecretFile("SIDESIGN_CLIENTS_FILE", s.ClientsFile, "`sidesign client add NAME` creates it")
}

// CheckKeyFiles is [Settings.CheckFiles] for the services' keys alone.
func (s *Settings) CheckKeyFiles() (err error) {
	const remedy = "correct the path, or unset it to use the state directory's key"
	if s.holdsKeyFor(achromat.Name) {
		err = errors.Join(
			checkSecretFile("ACHROMAT_AGENT_KEY_FILE", s.AchromatKeyFile, remedy),
			checkSecretFile("SIDESIGN_KEY_PASSPHRASE_FILE", s.KeyPassphraseFile, "correct the path"),
			checkSecretFile("SIDESIGN_SSH_AGENT_KEY_FILE", s.SSHAgentKeyFile, "name the key's .pub file"),
		)
	}
	if s.holdsKeyFor(aigent.Name) {
		err = errors.Join(err, checkSecretFile("SIDESIGN_AIGENT_KEY_FILE", s.AIgentKeyFile, remedy))
	}
	return errors.Join(err, s.checkSecondIdentity())
}

// holdsKeyFor reports whether the named service is called with a real key of this process's.
func (s *Settings) holdsKeyFor(name string) bool { return !s.Sandbox && !s.IsRelay() && s.IsOn(name) }

// holdsPersonalKey reports whether a key is in the default state directory, which is one person's.
func (s *Settings) holdsPersonalKey() bool {
	return s.StateDir == state.Default() && (s.holdsKeyFor(achromat.Name) && s.AchromatKeyFile == "" && s.SSHAgentKeyFile == "" ||
		s.holdsKeyFor(aigent.Name) && s.AIgentKeyFile == "")
}

func checkFile(variable, path, remedy string) error {
	if _, err := os.Stat(path); path != "" && err != nil {
		return fmt.Errorf("%s: cannot open %s: %w; %s", variable, path, errors.Unwrap(err), remedy)
	}
	return nil
}

// checkSecretFile is checkFile for a setting that may have been given the secret
// itself, which can look like any word. It shows only the part that exists.
func checkSecretFile(variable, path, remedy string) error {
	_, err := os.Stat(path)
	if path == "" || err == nil {
		return nil
	}
	where := ""
	if dir, err := filepath.Abs(filepath.Dir(path)); err == nil && exists(dir) {
		where = " in " + dir
	}
	return fmt.Errorf("%s: cannot open the file that it names%s: %w (a path is wanted, not the content, so the value is not shown); %s",
		variable, where, errors.Unwrap(err), remedy)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// usesDefaultState reports whether the state directory is one that no setting names.
func (s *Settings) usesDefaultState() bool {
	return s.StateDir == state.Default() && strings.TrimSpace(os.Getenv("SIDESIGN_STATE_DIR")) == ""
}

// checkSecondIdentity refuses a command that would found an identity in the default
// directory only because `run` has hidden the real one from it.
func (s *Settings) checkSecondIdentity() error {
	switch {
	case s.holdsKeyFor(achromat.Name) && s.AchromatKeyFile == "" && s.SSHAgentKeyFile == "":
		return s.checkNewKey(achromat.KeyFile)
	case s.holdsKeyFor(aigent.Name) && s.AIgentKeyFile == "":
		return s.checkNewKey(aigent.KeyFile)
	}
	return nil
}

// checkNewKey reports why the named key must not be made, if the state directory lacks it.
func (s *Settings) checkNewKey(file string) error {
	if exists(state.Dir(s.StateDir).Path(file)) {
		return nil
	}
	return s.checkStateIsMeant()
}

func (s *Settings) checkStateIsMeant() error {
	if os.Getenv(state.UnderRunVariable) == "" || !s.usesDefaultState() {
		return nil
	}
	return errors.New("SIDESIGN_STATE_DIR: is not set, because `sidesign run` hides its key settings from its command, " +
		"so this would make a second identity in the default directory; do this outside `sidesign run`, name a directory, or use --sandbox")
}

// CheckInit reports why the state directory cannot be given what it lacks.
func (s *Settings) CheckInit(withAIgent bool) error {
	err := s.CheckKeyFiles()
	switch {
	case !withAIgent:
		return err
	case s.IsRelay():
		return errors.New("SIDESIGN_SIGNER_URL: makes this a relay, which holds no key; run `sidesign init --aigent` with the signer's settings")
	case !s.IsOn(aigent.Name):
		return errors.Join(err, errors.New("SIDESIGN_AIGENT_URL: is off, so --aigent has nobody to ask"))
	case err == nil && s.AIgentKeyFile == "":
		return s.checkNewKey(aigent.KeyFile)
	}
	return err
}

// CheckRotation reports why the named service's key cannot be replaced.
func (s *Settings) CheckRotation(name string) error {
	urlVariable, fileVariable, file := "SIDESIGN_ACHROMAT_URL", "ACHROMAT_AGENT_KEY_FILE", s.AchromatKeyFile
	if name == aigent.Name {
		urlVariable, fileVariable, file = "SIDESIGN_AIGENT_URL", "SIDESIGN_AIGENT_KEY_FILE", s.AIgentKeyFile
	}
	switch {
	case s.IsRelay():
		return errors.New("SIDESIGN_SIGNER_URL: makes this a relay, which holds no key; rotate with the signer's settings")
	case !s.IsOn(name):
		return fmt.Errorf("%s: is off, so there is nobody to get a key from", urlVariable)
	case name == achromat.Name && s.SSHAgentKeyFile != "":
		return errors.New("SIDESIGN_SSH_AGENT_KEY_FILE: names a key that ssh-agent holds, which is yours to replace; " +
			"add a new Ed25519 key to the agent, and put its public half in that file")
	case file != "":
		return fmt.Errorf("%s: names a key that is yours to replace; unset it to rotate the state directory's key, then copy that to its path", fileVariable)
	}
	return s.checkStateIsMeant()
}
