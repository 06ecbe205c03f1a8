package app

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"

	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/egress"
	"sidesign/internal/state"
)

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
	if err := checkFile("SIDESIGN_STATE_DIR", dir.Path(file), "name the directory whose key is to be replaced, or make a first key with `sidesign init`"); err != nil {
		return "", SettingsError{err}
	}
	return dir, nil
}

// commandTransport is for a command that runs beside a proxy. It must not go
// through that proxy, which would answer for its own key instead of the new one.
func (s *Settings) commandTransport(ctx context.Context) *http.Transport {
	var siblings egress.Listeners
	if addr, err := net.ResolveTCPAddr("tcp", s.Listen); err == nil {
		if addr.IP == nil {
			addr.IP = net.IPv6unspecified
		}
		siblings = append(siblings, addr.AddrPort())
	}
	return egress.Transport(ctx, nil, siblings, s.Log)
}
