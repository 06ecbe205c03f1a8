package aigent

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"sidesign/internal/keys/state"
	"sidesign/internal/text/textfile"
)

// KeyFile is the key's name in the state directory.
const KeyFile = state.AIgentKeyFile

// A Key is a bearer key. No way of printing it shows the secret.
type Key struct {
	secret func() string // A closure is opaque to reflection.
}

func parseKey(data []byte) (*Key, error) {
	lines := textfile.Lines(data)
	switch {
	case len(lines) == 0:
		return nil, errors.New("it is empty; restore the key from a backup")
	case len(lines) > 1:
		return nil, errors.New("it has several lines; it must hold the bearer key alone")
	case strings.ContainsFunc(lines[0], func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"'\{`, r) }):
		return nil, errors.New("it holds spaces, quotes or characters that no bearer key has; it must hold the key alone")
	}
	return &Key{secret: func() string { return lines[0] }}, nil
}

// ReadKey reads the key at path.
func ReadKey(path string) (*Key, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the AIgent key: %w", err)
	}
	key, err := parseKey(data)
	if err != nil {
		return nil, fmt.Errorf("cannot use the AIgent key %s: %w", path, err)
	}
	return key, nil
}

// AddTo implements [upstream.Credential].
func (k *Key) AddTo(req *http.Request) error {
	req.Header.Set("Authorization", "Bearer "+k.secret())
	return nil
}

func (k *Key) equal(other *Key) bool { return other != nil && k.secret() == other.secret() }

func (k *Key) file() []byte { return []byte(k.secret() + "\n") }
