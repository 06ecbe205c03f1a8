package install

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"

	"sidesign/internal/guard/hosts"
	"sidesign/internal/text/textfile"
)

// codexConfig is what Codex's config.toml says about hooks.
type codexConfig struct {
	Features struct {
		Hooks *bool `toml:"hooks"`
	} `toml:"features"`
	Hooks struct {
		State map[string]struct {
			Enabled     *bool  `toml:"enabled"`
			TrustedHash string `toml:"trusted_hash"`
		} `toml:"state"`
	} `toml:"hooks"`
}

// codexFaults returns why Codex would skip the entry, which it does in silence.
func (f File) codexFaults(e entry) (faults []string) {
	user, err := UserFile(hosts.Codex)
	if err != nil {
		return []string{err.Error()}
	}
	path := filepath.Join(filepath.Dir(user.Path), "config.toml")
	data, _ := File{Path: path}.read() // Without it, nothing is trusted.
	var config codexConfig
	if err := toml.Unmarshal([]byte(textfile.Text(data)), &config); err != nil {
		return []string{fmt.Sprintf("%s is not valid, so there is no telling whether Codex trusts the hook; mend it", path)}
	}
	if on := config.Features.Hooks; on != nil && !*on {
		faults = append(faults, fmt.Sprintf("hooks are switched off; take features.hooks out of %s", path))
	}
	place := fmt.Sprintf(":pre_tool_use:%d:%d", e.group, e.index)
	state, isKnown := config.Hooks.State[f.Path+place]
	if dir, err := filepath.EvalSymlinks(filepath.Dir(f.Path)); err == nil && !isKnown {
		state = config.Hooks.State[filepath.Join(dir, filepath.Base(f.Path))+place]
	}
	if state.TrustedHash != codexHash(e) {
		faults = append(faults, "Codex skips the hook, in silence, until you trust it; start codex, enter /hooks and trust it there")
	}
	if state.Enabled != nil && !*state.Enabled {
		faults = append(faults, "it is switched off; start codex, enter /hooks and switch it on")
	}
	return faults
}

// codexHash returns what Codex records when the user trusts an entry: a hash of its JSON, with the names in order.
func codexHash(e entry) string {
	const identity = `{"event_name":"pre_tool_use","hooks":[{"async":false,"command":%s,"timeout":%d,"type":"command"}]}`
	return fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendf(nil, identity, compact(e.Command), e.Timeout)))
}
