//go:build linux

package faults

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sidesign/internal/testkit"
	"sidesign/signer"
)

// The files' names are written out, not imported, because they are a promise to users.
const (
	achromatKeyFile = "achromat_agent_key.pem"
	achromatNext    = "achromat_agent_key.next.pem"
	aigentKeyFile   = "aigent_key"
	aigentReplyFile = "aigent_key.reply"
	aigentWaitFile  = "aigent_key.wait"
	caFile          = "ca.pem"
	caKeyFile       = "ca_key.pem"
)

// stateFiles are a state directory's files by name, less the hidden locks and temporary files.
type stateFiles map[string]string

func readState(t *testing.T, env testkit.Env) stateFiles {
	t.Helper()
	dir := env["SIDESIGN_STATE_DIR"]
	entries, err := os.ReadDir(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	files := stateFiles{}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			files[entry.Name()] = testkit.ReadFile(t, filepath.Join(dir, entry.Name()))
		}
	}
	return files
}

// keys returns the files that hold each key: an Achromat key by its public half,
// an AIgent key or a part of the CA as it is. A damaged file fails the test.
func (files stateFiles) keys(t *testing.T) map[string][]string {
	t.Helper()
	keys := map[string][]string{}
	for name, content := range files {
		key := content
		switch {
		case name == aigentWaitFile, name == aigentReplyFile && strings.TrimSpace(content) == "":
			continue
		case strings.HasPrefix(name, "achromat_"):
			key = publicKey(t, content)
		case name == aigentReplyFile:
			var reply struct{ Key string }
			must(t, json.Unmarshal([]byte(content), &reply))
			key = reply.Key
		case strings.HasPrefix(name, aigentKeyFile):
			if key = strings.TrimSuffix(content, "\n"); key == content || key == "" {
				t.Fatalf("%s is damaged: %q", name, content)
			}
		case !strings.HasSuffix(content, "-----\n") || !strings.Contains(content, "-----END"):
			t.Fatalf("%s is damaged: %q", name, content)
		}
		keys[key] = append(keys[key], name)
	}
	return keys
}

// wantKept fails the test if a key in files is in no file of later.
func (files stateFiles) wantKept(t *testing.T, later stateFiles) {
	t.Helper()
	kept := later.keys(t)
	for key, names := range files.keys(t) {
		if kept[key] == nil {
			t.Fatalf("the key that was in %q is lost", names)
		}
	}
}

func publicKey(t *testing.T, pem string) string {
	t.Helper()
	key, err := signer.ParseKey([]byte(pem), nil)
	if err != nil {
		t.Fatalf("an Achromat key file is damaged: %v", err)
	}
	return key.PublicKey()
}
