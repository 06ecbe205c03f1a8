package install

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Program returns the full path by which a host can start this program from now on.
func Program() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find this program's own file: %w", err)
	}
	if runner := temporaryRunner(path); runner != "" {
		return "", fmt.Errorf("this program is a temporary copy that %s made, and once it is gone the hook would stop every call; "+
			"install sidesign, for example with `go install .`, and run the installed program", runner)
	}
	// A package manager's link outlives the versioned file that it points to.
	for _, name := range []string{"sidesign", os.Args[0]} {
		if link, err := exec.LookPath(name); err == nil && isSameFile(link, path) {
			return filepath.Abs(link)
		}
	}
	return path, nil
}

// temporaryRunner returns the command that keeps programs at such a path for a while, or "".
func temporaryRunner(path string) string {
	const goCacheEntry = 64 + len("-d") // A hash names it, wherever GOCACHE is.
	for name := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(path)), "/") {
		switch {
		case strings.TrimRight(name, "0123456789") == "go-build", len(name) == goCacheEntry && strings.HasSuffix(name, "-d"):
			return "`go run`"
		case name == "_npx":
			return "npx"
		case name == "dlx":
			return "`pnpm dlx`"
		case strings.HasPrefix(name, "archive-v"):
			return "uvx"
		}
	}
	return ""
}

func isSameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
