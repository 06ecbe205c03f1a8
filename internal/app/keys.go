package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"go.uber.org/zap"

	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/state"
	"sidesign/internal/upstream"
	"sidesign/signer"
)

// AdoptAchromatKey copies the key of Achromat's official MCP server into the default
// state directory on a first start, so that whoever moves from it keeps their identity.
func (s *Settings) AdoptAchromatKey() error {
	dir := state.Dir(s.StateDir)
	home, _ := os.UserHomeDir()
	if home == "" || dir == "" || !s.holdsKeyFor(achromat.Name) || !s.usesDefaultState() ||
		s.AchromatKeyFile != "" || s.SSHAgentKeyFile != "" || exists(dir.Path(achromat.KeyFile)) {
		return nil
	}
	source := filepath.Join(home, ".achromat", achromat.KeyFile)
	if !exists(source) {
		return nil
	}
	data, err := os.ReadFile(source)
	var key *signer.Key
	if err == nil {
		key, err = signer.ParseKey(data, nil)
	}
	if err != nil { // A new identity in its place would go unnoticed.
		return fmt.Errorf("cannot take over the Achromat key %s: %w\nMend that file, or run `sidesign init` to make a new identity", source, err)
	}
	switch err := dir.Create(achromat.KeyFile, key.MarshalPEM()); {
	case err == nil:
		// A warning, so that it shows under `run` too.
		s.Log.Warn("copied the key of Achromat's own MCP server, so that its identity carries over",
			zap.String("from", source), zap.String("file", dir.Path(achromat.KeyFile)), zap.Stringer("public_key", key))
	case !errors.Is(err, fs.ErrExist): // Else another first start won.
		return fmt.Errorf("%w; make that directory writable, or set ACHROMAT_AGENT_KEY_FILE to %s", err, source)
	}
	return nil
}

// EnsureAIgentKey returns the key's path, and first gets the state directory a key if that is needed.
func (s *Settings) EnsureAIgentKey(ctx context.Context) (string, error) {
	dir, err := s.State()
	if err != nil {
		return "", err
	}
	if s.AIgentKeyFile == "" {
		if _, err := s.newIssuer(dir, s.commandTransport(ctx)).Obtain(ctx); err != nil {
			return "", fmt.Errorf("cannot get an AIgent key: %w", err)
		}
	}
	path := cmp.Or(s.AIgentKeyFile, dir.Path(aigent.KeyFile))
	_, err = aigent.ReadKey(path)
	return path, err
}

// A Rotation is where a new key and the one before it are.
type Rotation struct {
	Path, OldPath string
	PublicKey     string // Achromat only
}

// RotateAchromat replaces the state directory's Achromat key with a newly registered one.
func (s *Settings) RotateAchromat(ctx context.Context) (Rotation, error) {
	dir, err := s.stateHolding(achromat.KeyFile)
	if err != nil {
		return Rotation{}, err
	}
	key, kept, err := s.newKeeper(s.commandTransport(ctx)).Rotate(ctx, dir)
	if err != nil {
		return Rotation{OldPath: kept}, err
	}
	return Rotation{Path: dir.Path(achromat.KeyFile), OldPath: kept, PublicKey: key.PublicKey()}, nil
}

// RotateAIgent replaces the state directory's AIgent key with a newly issued one.
func (s *Settings) RotateAIgent(ctx context.Context) (Rotation, error) {
	dir, err := s.stateHolding(aigent.KeyFile)
	if err != nil {
		return Rotation{}, err
	}
	kept, err := s.newIssuer(dir, s.commandTransport(ctx)).Rotate(ctx)
	if err != nil {
		return Rotation{}, fmt.Errorf("cannot get a new AIgent key: %w", err)
	}
	return Rotation{Path: dir.Path(aigent.KeyFile), OldPath: kept}, nil
}

// stateHolding returns the state directory if it has the named key. A mistyped
// directory must not spend one of the day's few keys.
func (s *Settings) stateHolding(file string) (state.Dir, error) {
	dir, err := s.State()
	if err != nil {
		return "", err
	}
	const remedy = "name the directory whose key is to be replaced, or make a first key with `sidesign init`"
	if !exists(string(dir)) {
		return "", SettingsError{fmt.Errorf("SIDESIGN_STATE_DIR: there is no such directory, and so no %s; %s", file, remedy)}
	}
	if err := checkFile("SIDESIGN_STATE_DIR", dir.Path(file), remedy); err != nil {
		return "", SettingsError{err}
	}
	if err := dir.CheckCreate(); err != nil {
		return "", fmt.Errorf("cannot save a new key: %w; rotate in a writable copy of the state directory", err)
	}
	return dir, nil
}

// commandTransport is for a command that runs beside a proxy. It must not go
// through that proxy, which would answer for its own key instead of the new one.
func (s *Settings) commandTransport(ctx context.Context) *http.Transport {
	var siblings upstream.Listeners
	if addr, err := net.ResolveTCPAddr("tcp", s.Listen); err == nil {
		if addr.IP == nil {
			addr.IP = net.IPv6unspecified
		}
		siblings = append(siblings, addr.AddrPort())
	}
	return upstream.NewTransport(ctx, nil, siblings, s.Log)
}
