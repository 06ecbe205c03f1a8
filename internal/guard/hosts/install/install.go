// Package install adds sidesign's hook to a host's settings, finds it there and removes it.
package install

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"sidesign/internal/guard/hosts"
	"sidesign/internal/keys/state"
)

// A format is how a host's file holds a hook.
type format interface {
	blank() []byte // what is left of a file that held only the hook
	find(data []byte) (added, handwritten []entry, err error)
	with(data []byte, line Line) ([]byte, error)
	without(data []byte) ([]byte, error)
}

// A File is where a host looks for hooks.
type File struct {
	Host hosts.Host
	Path string
}

// UserFile returns the file that holds for all of the user's projects.
func UserFile(host hosts.Host) (File, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return File{}, fmt.Errorf("cannot find your settings: %w", err)
	}
	within := func(variable, otherwise string) string {
		return cmp.Or(os.Getenv(variable), filepath.Join(home, otherwise))
	}
	path, err := filepath.Abs(map[hosts.Host]string{
		hosts.Claude:   within("CLAUDE_CONFIG_DIR", ".claude") + "/settings.json",
		hosts.Codex:    within("CODEX_HOME", ".codex") + "/hooks.json",
		hosts.Copilot:  within("COPILOT_HOME", ".copilot") + "/hooks/sidesign.json",
		hosts.Gemini:   within("GEMINI_CLI_HOME", "") + "/.gemini/settings.json",
		hosts.OpenCode: within("XDG_CONFIG_HOME", ".config") + "/opencode/plugins/sidesign.js",
	}[host])
	return File{host, path}, err
}

// ProjectFile returns the file that holds when the host is started in the working directory.
func ProjectFile(host hosts.Host) (File, error) {
	dir, err := os.Getwd()
	if host == hosts.Copilot {
		dir = checkoutOf(dir) // It looks only there.
	}
	return File{host, filepath.Join(dir, map[hosts.Host]string{
		hosts.Claude:   ".claude/settings.json",
		hosts.Codex:    ".codex/hooks.json",
		hosts.Copilot:  ".github/hooks/sidesign.json",
		hosts.Gemini:   ".gemini/settings.json",
		hosts.OpenCode: ".opencode/plugins/sidesign.js",
	}[host])}, err
}

// checkoutOf returns the top of the git checkout that holds dir, or else dir.
func checkoutOf(dir string) string {
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			return at
		}
	}
	return dir
}

func (f File) format() format {
	if f.Host == hosts.OpenCode {
		return plugin{}
	}
	return settings{f.Host, runtime.GOOS == "windows"}
}

// read returns the file's content, which is empty if there is no file.
func (f File) read() ([]byte, error) {
	data, err := os.ReadFile(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// Install makes the line the file's one hook of sidesign's, and reports whether that changes the file.
func (f File) Install(line Line, dryRun bool) (changed bool, _ error) {
	before, err := f.read()
	if err != nil {
		return false, f.untouched(err)
	}
	after, err := f.format().with(before, line)
	if changed = !bytes.Equal(before, after); err == nil && changed && !dryRun {
		err = f.write(after)
	}
	return changed, f.untouched(err)
}

// Uninstall removes what Install has added, and reports whether there was any. It removes a file that held nothing else.
func (f File) Uninstall() (changed bool, _ error) {
	before, err := f.read()
	if err != nil {
		return false, f.untouched(err)
	}
	if added, _, err := f.format().find(before); len(added) == 0 {
		return false, f.untouched(err)
	}
	after, err := f.format().without(before)
	if err != nil {
		return false, f.untouched(err)
	}
	if bytes.Equal(after, f.format().blank()) && !f.isLink() {
		return true, f.untouched(os.Remove(f.Path))
	}
	return true, f.untouched(f.write(after))
}

// Command returns the line as the host is given it on this system.
func (f File) Command(line Line) string {
	if s, ok := f.format().(settings); ok {
		if s.isWindows {
			return powerShell().write(line)
		}
		return posix().write(line)
	}
	return string(compact(line))
}

func (f File) untouched(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%s is left as it was: %w", f.Path, cause)
}

func (f File) isLink() bool {
	_, err := os.Readlink(f.Path)
	return err == nil
}

// write replaces the file at once, and keeps its mode and any link to it.
func (f File) write(data []byte) error {
	path, mode := f.Path, fs.FileMode(0o600)
	switch info, err := os.Stat(path); {
	case err != nil && f.isLink():
		return errors.New("it is a link to a file that is missing; create that file, or remove the link")
	case err != nil: // It is new.
	case info.Mode()&0o200 == 0:
		return errors.New("it is read-only; make it writable")
	default:
		mode = info.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	return state.Dir(filepath.Dir(path)).Replace(filepath.Base(path), data, mode)
}
