package achromat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/keys/sshagent"
	"sidesign/internal/keys/state"
	"sidesign/internal/text/textfile"
	"sidesign/signer"
)

const (
	// KeyFile is the key's name in the state directory.
	KeyFile = state.AchromatKeyFile

	// nextKeyFile holds a new key from before the service hears of it until it
	// takes KeyFile's place. An interrupted rotation goes on with it.
	nextKeyFile = "achromat_agent_key.next.pem"
)

// ReadKey reads the key at path. The passphrase file is optional.
func ReadKey(path, passphraseFile string) (*signer.Key, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the Achromat key: %w", err)
	}
	var passphrase string
	if passphraseFile != "" {
		text, err := os.ReadFile(passphraseFile)
		if err != nil {
			return nil, fmt.Errorf("SIDESIGN_KEY_PASSPHRASE_FILE: %w", err)
		}
		passphrase = strings.Trim(textfile.Text(text), "\r\n") // Spaces may be part of it.
	}
	key, err := signer.ParseKey(data, []byte(passphrase))
	if errors.Is(err, signer.ErrPassphrase) {
		err = fmt.Errorf("%w; SIDESIGN_KEY_PASSPHRASE_FILE must name a file that holds it", err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the Achromat key %s: %w", path, err)
	}
	return key, nil
}

// A KeySource is where the identity comes from.
type KeySource struct {
	Path, PassphraseFile string
	// Agent, if set, has the key, and Path has its public half.
	Agent *sshagent.Agent
	// Dir is set if Path is the state directory's key, which is the only one that is ever created.
	Dir state.Dir
	// AdoptFrom is the key of Achromat's own MCP server, so that whoever moves from that keeps their identity.
	AdoptFrom string
}

// Read returns the key.
func (k KeySource) Read() (signer.Signer, error) {
	if k.Agent != nil {
		return k.Agent.ReadKey(k.Path)
	}
	return ReadKey(k.Path, k.PassphraseFile)
}

// IsMissing reports whether a start would have to make the key.
func (k KeySource) IsMissing() bool {
	_, err := os.Lstat(k.Path)
	return err != nil && k.Dir != ""
}

// Adoptable returns the key that a start would take over in place of making one, or nil.
func (k KeySource) Adoptable() (*signer.Key, error) {
	if _, err := os.Lstat(k.AdoptFrom); err != nil {
		return nil, nil //nolint:nilerr // There is none.
	}
	data, err := os.ReadFile(k.AdoptFrom)
	var key *signer.Key
	if err == nil {
		key, err = signer.ParseKey(data, nil)
	}
	if err != nil { // A new identity in its place would go unnoticed.
		return nil, fmt.Errorf("cannot take over the Achromat key %s: %w; mend that file, "+
			"or run `sidesign init` to make a new identity", k.AdoptFrom, err)
	}
	return key, nil
}

// Ensure creates the key if it is missing.
func (k KeySource) Ensure(log *zap.Logger) error {
	if !k.IsMissing() {
		return nil
	}
	adopted, err := k.Adoptable()
	if err != nil {
		return err
	}
	switch err := k.Dir.Create(KeyFile, cmp.Or(adopted, signer.GenerateKey()).MarshalPEM()); {
	case errors.Is(err, fs.ErrExist): // Another process won.
	case err != nil && adopted != nil:
		return fmt.Errorf("%w; make that directory writable, or set ACHROMAT_AGENT_KEY_FILE to %s", err, k.AdoptFrom)
	case err != nil:
		return fmt.Errorf("%w; make SIDESIGN_STATE_DIR writable, or supply a key made by `sidesign init`", err)
	case adopted != nil: // A warning, so that it shows under `run` too.
		log.Warn("copied the key of Achromat's own MCP server, so that its identity carries over",
			zap.String("from", k.AdoptFrom), zap.String("file", k.Path), zap.Stringer("public_key", adopted))
	}
	return nil
}

func ensure(dir state.Dir, name string) error {
	if _, err := os.Lstat(dir.Path(name)); err == nil {
		return nil
	}
	if err := dir.Create(name, signer.GenerateKey().MarshalPEM()); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil // Another process won.
}

// Rotate registers a new key, and only then puts it in the place of the state
// directory's key. It returns the new key and the path at which the old is kept.
func (k *Keeper) Rotate(ctx context.Context, dir state.Dir) (key *signer.Key, kept string, err error) {
	if err := k.checkDirect(ctx); err != nil {
		return nil, "", fmt.Errorf("%w\nNothing was changed", err)
	}
	unlock, err := dir.Lock(ctx, KeyFile)
	if err != nil {
		return nil, "", err
	}
	defer unlock()
	if err := ensure(dir, nextKeyFile); err != nil {
		return nil, "", err
	}
	if key, err = ReadKey(dir.Path(nextKeyFile), ""); err != nil {
		return nil, "", err
	}
	if err := k.Register(ctx, key); err != nil {
		return nil, "", fmt.Errorf("cannot register the new key: %w\nThe old key is unchanged. The next rotation goes on with %s",
			err, dir.Path(nextKeyFile))
	}
	kept, err = dir.Promote(nextKeyFile, KeyFile, time.Now())
	return key, kept, err
}
