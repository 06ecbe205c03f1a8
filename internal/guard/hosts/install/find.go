package install

import (
	"bytes"
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"sidesign/internal/guard/hosts"
	"sidesign/internal/text/rawjson"
)

// A Hook is one of sidesign's in a host's file.
type Hook struct {
	File
	Line   Line     // nil if a person wrote it, or the file cannot be read
	Faults []string // why it would not run, each with the way out
}

// FindAll returns the hooks in every host's files, the user's and the working directory's.
func FindAll() (all []Hook) {
	for _, host := range hosts.All() {
		for _, f := range filesOf(host) {
			all = append(all, f.Find()...)
		}
	}
	return all
}

// filesOf returns the user's file and then the project's, as far as they can be named.
func filesOf(host hosts.Host) (files []File) {
	for _, locate := range []func(hosts.Host) (File, error){UserFile, ProjectFile} {
		if f, err := locate(host); err == nil {
			files = append(files, f)
		}
	}
	return slices.Compact(files)
}

// Find returns the file's hooks.
func (f File) Find() (hooks []Hook) {
	data, _ := f.read() // The host cannot read it either, so it has no hook.
	added, handwritten, err := f.format().find(data)
	if err != nil && bytes.Contains(data, []byte("sidesign")) {
		return []Hook{{File: f, Faults: []string{err.Error()}}}
	}
	for _, e := range added {
		hooks = append(hooks, Hook{f, e.line, append(f.faultsOf(e), f.hostFaults(e)...)})
	}
	for range handwritten {
		hooks = append(hooks, Hook{File: f, Faults: []string{fmt.Sprintf("it has a line for sidesign that was written by hand, "+
			"which sidesign cannot check; take that line out, and use `sidesign hook install %s`", f.Host)}})
	}
	return hooks
}

// faultsOf returns what is wrong with the entry itself.
func (f File) faultsOf(e entry) (faults []string) {
	again := fmt.Sprintf("run `sidesign hook install %s` again", f.Host)
	if _, err := exec.LookPath(e.line[0]); err != nil {
		faults = append(faults, fmt.Sprintf("its program %s is missing or cannot be run; %s", e.line[0], again))
	}
	if s, ok := f.format().(settings); ok {
		if want := s.handler(e.line); e.Timeout < want.Timeout || e.TimeoutSec < want.TimeoutSec {
			faults = append(faults, "its timeout is too short, so a slow check would let the call run; "+again)
		}
	}
	if !slices.Contains([]string{"", "*", ".*"}, e.matcher) {
		faults = append(faults, fmt.Sprintf("it sees only the tools that fit %q; take the matcher out", e.matcher))
	}
	return faults
}

// hostFaults returns what in the host's other settings keeps it from running the entry.
func (f File) hostFaults(e entry) (faults []string) {
	if f.Host == hosts.Codex {
		return f.codexFaults(e)
	}
	var switchedOff string // The project's settings come later, and win.
	for _, path := range settingsFiles(f) {
		data, _ := File{Path: path}.read()
		all, _ := rawjson.ParseObject(data)
		name, value, off := "disableAllHooks", all.Get("disableAllHooks"), "true"
		if f.Host == hosts.Gemini {
			config := all.Object("hooksConfig")
			name, value, off = "hooksConfig.enabled", config.Get("enabled"), "false"
			disabled, _ := rawjson.ParseArray(config.Get("disabled"))
			if slices.ContainsFunc(disabled, func(item []byte) bool { return rawjson.Unquote(item) == cmp.Or(e.Name, e.Command) }) {
				faults = append(faults, fmt.Sprintf("it is switched off; take it out of hooksConfig.disabled in %s", path))
			}
		}
		if string(value) == off {
			switchedOff = fmt.Sprintf("hooks are switched off; take %s out of %s", name, path)
		} else if value != nil {
			switchedOff = ""
		}
	}
	if switchedOff != "" {
		faults = append(faults, switchedOff)
	}
	return faults
}

// settingsFiles returns the JSON files that can switch off the hooks in f, from the weakest to the strongest.
func settingsFiles(f File) (paths []string) {
	for _, other := range filesOf(f.Host) {
		switch dir := filepath.Dir(other.Path); f.Host {
		case hosts.Claude:
			paths = append(paths, other.Path, filepath.Join(dir, "settings.local.json"))
		case hosts.Gemini:
			paths = append(paths, other.Path)
		case hosts.Copilot:
			for _, name := range []string{"config.json", "settings.json", "copilot/settings.json", "copilot/settings.local.json"} {
				paths = append(paths, filepath.Join(dir, "..", name))
			}
		}
	}
	if f.Host == hosts.Copilot {
		paths = append(paths, f.Path)
	}
	return paths
}
