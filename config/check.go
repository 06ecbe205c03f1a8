package config

import (
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"sidesign/internal/keys/state"
	"sidesign/internal/net/target"
)

// A checker reports what keeps a plan from serving its purpose.
type checker struct {
	*Plan
	*report
	vars map[string]string
}

func (c checker) check(purpose Purpose) {
	if purpose == Serve || purpose == Run { // A hook or a wrapper may have rules of its own, and ask through a signer.
		c.require(c.Mode != Relay || c.RulesFiles == nil, rulesVariable,
			"belongs on the signer, and SIDESIGN_SIGNER_URL makes this a relay; unset one of the two")
	}
	switch purpose {
	case Serve:
		c.checkExposure()
		c.checkFiles()
	case Run, Private, Guard, Hook:
		c.require(c.Achromat != nil || purpose == Run || purpose == Private, "SIDESIGN_ACHROMAT_URL", "is off, so no call can be checked")
		c.require(c.AuditFile != "-", "SIDESIGN_AUDIT_FILE",
			"can be - under `sidesign serve` only, since standard output is taken here; name a file")
		c.checkFiles()
	case Init, InitWithAIgent:
		c.checkKeyFiles()
		if purpose == InitWithAIgent {
			c.require(c.Mode != Relay, "SIDESIGN_SIGNER_URL",
				"makes this a relay, which holds no key; run `sidesign init --aigent` with the signer's settings")
			c.require(c.AIgent != nil, "SIDESIGN_AIGENT_URL", "is off, so --aigent has nobody to ask")
			c.checkNewKey(c.KeepsAIgentKey(), state.AIgentKeyFile)
		}
	case RotateAchromat:
		c.require(c.SSHAgentKeyFile == "", "SIDESIGN_SSH_AGENT_KEY_FILE", "names a key that ssh-agent holds, which is yours "+
			"to replace; add a new Ed25519 key to the agent, and put its public half in that file")
		c.checkRotation(c.Achromat, "SIDESIGN_ACHROMAT_URL", "ACHROMAT_AGENT_KEY_FILE", state.AchromatKeyFile)
	case RotateAIgent:
		c.checkRotation(c.AIgent, "SIDESIGN_AIGENT_URL", "SIDESIGN_AIGENT_KEY_FILE", state.AIgentKeyFile)
	case AddClient, EditClients:
		c.require(c.ClientsFile != "", "SIDESIGN_CLIENTS_FILE", "is not set; name the file to keep the clients in")
		if purpose == EditClients {
			c.checkClientsFile()
		}
	case AskStatus:
		c.require(c.AdminListen != "", "SIDESIGN_ADMIN_LISTEN",
			"is off, so there is nowhere to ask; give the proxy an admin address")
	}
}

// checkExposure refuses to let the network use the keys by accident.
func (c checker) checkExposure() {
	host, port, _ := net.SplitHostPort(c.Listen) // What is no address has been reported.
	isLocal := port == "" || strings.HasPrefix(c.Listen, "unix:") || target.IsLoopback(host)
	c.require(isLocal || c.ClientsFile != "" || c.InsecureNoAuth, "SIDESIGN_LISTEN",
		c.Listen+" is not loopback, so whoever reaches it could use the keys; "+
			"set SIDESIGN_CLIENTS_FILE, or SIDESIGN_INSECURE_NO_AUTH=true if only your agents can reach it")
}

const correctPath = "correct the path"

// checkFiles reports each file that a setting names and that is not there. None
// is ever created in its place: a mistyped path must not cost a new identity.
func (c checker) checkFiles() {
	c.checkKeyFiles()
	c.checkClientsFile()
	c.checkFile("SIDESIGN_TLS_CERT_FILE", c.TLSCertFile, correctPath)
	c.checkSecretFile("SIDESIGN_TLS_KEY_FILE", c.TLSKeyFile, correctPath)
	c.checkFile("SIDESIGN_TLS_CLIENT_CA_FILE", c.TLSClientCAFile, correctPath)
	c.checkSecretFile("SIDESIGN_SIGNER_TOKEN_FILE", c.SignerTokenFile, correctPath)
	c.checkFile("SIDESIGN_SIGNER_CA_FILE", c.SignerCAFile, correctPath)
	c.checkFile("SIDESIGN_SCREEN_PATTERNS_FILE", c.ScreenPatternsFile, correctPath)
	c.require(c.SSHAgentKeyFile == "" || c.Achromat == nil || c.vars["SSH_AUTH_SOCK"] != "", "SSH_AUTH_SOCK",
		"is not set, and SIDESIGN_SSH_AGENT_KEY_FILE needs it; name the agent's socket")
}

func (c checker) checkClientsFile() {
	c.checkSecretFile("SIDESIGN_CLIENTS_FILE", c.ClientsFile, "`sidesign client add NAME` creates it")
}

func (c checker) checkKeyFiles() {
	const advice = "correct the path, or unset it to use the state directory's key"
	if c.Mode == Signer && c.Achromat != nil {
		c.checkSecretFile("ACHROMAT_AGENT_KEY_FILE", c.AchromatKeyFile, advice)
		c.checkSecretFile("SIDESIGN_KEY_PASSPHRASE_FILE", c.KeyPassphraseFile, correctPath)
		c.checkSecretFile("SIDESIGN_SSH_AGENT_KEY_FILE", c.SSHAgentKeyFile, "name the key's .pub file")
	}
	if c.Mode == Signer && c.AIgent != nil {
		c.checkSecretFile("SIDESIGN_AIGENT_KEY_FILE", c.AIgentKeyFile, advice)
	}
	c.checkNewKey(c.KeepsAchromatKey(), state.AchromatKeyFile)
	c.checkNewKey(!c.KeepsAchromatKey() && c.KeepsAIgentKey(), state.AIgentKeyFile)
}

// checkNewKey reports why the named key must not be made, if it is wanted and the state directory lacks it.
func (c checker) checkNewKey(isWanted bool, file string) {
	if isWanted && !exists(state.Dir(c.StateDir).Path(file)) {
		c.checkStateIsMeant()
	}
}

// checkStateIsMeant refuses to start an identity in the default directory only because `run` has hidden the real one.
func (c checker) checkStateIsMeant() {
	c.require(c.vars[state.UnderRunVariable] == "" || c.vars["SIDESIGN_STATE_DIR"] != "", "SIDESIGN_STATE_DIR",
		"is not set, because `sidesign run` hides its key settings from its command, so this would make a second identity "+
			"in the default directory; do this outside `sidesign run`, name a directory, or use --sandbox")
}

// checkRotation reports why a key cannot be replaced. A mistyped directory must not spend one of the day's few keys.
func (c checker) checkRotation(origin *url.URL, urlVariable, fileVariable, file string) {
	const advice = "name the directory whose key is to be replaced, or make a first key with `sidesign init`"
	c.require(c.Mode != Relay, "SIDESIGN_SIGNER_URL", "makes this a relay, which holds no key; rotate with the signer's settings")
	c.require(origin != nil, urlVariable, "is off, so there is nobody to get a key from")
	c.require(c.vars[fileVariable] == "", fileVariable,
		"names a key that is yours to replace; unset it to rotate the state directory's key, then copy that to its path")
	if c.err() == nil {
		c.checkStateIsMeant()
		c.require(exists(c.StateDir), "SIDESIGN_STATE_DIR", "there is no such directory, and so no "+file+"; "+advice)
		c.checkFile("SIDESIGN_STATE_DIR", state.Dir(c.StateDir).Path(file), advice)
	}
}

func (c checker) checkFile(variable, path, advice string) {
	if _, err := os.Stat(path); path != "" && err != nil {
		c.add(variable, "cannot open %s: %v; %s", path, errors.Unwrap(err), advice)
	}
}

// checkSecretFile is checkFile for a setting that may have been given the secret
// itself, which can look like any word. It shows only the part that exists.
func (c checker) checkSecretFile(variable, path, advice string) {
	_, err := os.Stat(path)
	if path == "" || err == nil {
		return
	}
	where := ""
	if dir, err := filepath.Abs(filepath.Dir(path)); err == nil && exists(dir) {
		where = " in " + dir
	}
	c.add(variable, "cannot open the file that it names%s: %v (a path is wanted, not the content, so the value is not shown); %s",
		where, errors.Unwrap(err), advice)
}
