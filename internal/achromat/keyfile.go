package achromat

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"sidesign/internal/state"
	"sidesign/internal/textfile"
	"sidesign/signer"
)

const (
	// KeyFile is the key's name in the state directory.
	KeyFile = "achromat_agent_key.pem"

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

// EnsureKey creates the state directory's key file if there is none.
func EnsureKey(dir state.Dir) error {
	err := ensure(dir, KeyFile)
	if err != nil {
		err = fmt.Errorf("%w; make SIDESIGN_STATE_DIR writable, or supply a key made by `sidesign init`", err)
	}
	return err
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
		return nil, "", fmt.Errorf("cannot register the new key: %w\nThe old key is unchanged. The next rotation goes on with %s", err, dir.Path(nextKeyFile))
	}
	kept, err = dir.Promote(nextKeyFile, KeyFile, time.Now())
	return key, kept, err
}
