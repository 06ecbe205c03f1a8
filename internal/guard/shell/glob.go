package shell

import (
	"path"
	"strings"
)

// fitText fits a word of a pattern to a text that may have gaps.
func fitText(pattern, text string) Fit {
	switch {
	case covers(pattern, text):
		return Surely
	case !isLiteral(text) && overlaps(pattern, text):
		return Maybe
	}
	return No
}

// covers reports whether the pattern fits whatever fills the text's gaps.
func covers(pattern, text string) bool {
	piece, pattern, hasStar := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, piece)
	if !hasStar {
		return ok && text == ""
	}
	for ok {
		if piece, pattern, hasStar = strings.Cut(pattern, "*"); !hasStar {
			return strings.HasSuffix(text, piece)
		}
		_, text, ok = strings.Cut(text, piece)
	}
	return false
}

// overlaps reports whether the text's gaps can be filled so that the pattern fits.
func overlaps(pattern, text string) bool {
	if strings.HasPrefix(text, anyName) && strings.HasPrefix(pattern, ".") && !strings.HasPrefix(text[1:], ".") {
		return false // a glob finds no hidden name
	}
	// reached[i] says that pattern[:i] can fit the text so far.
	reached := make([]bool, len(pattern)+1)
	reached[0] = true
	for t := 0; ; t++ {
		next := text[t:min(t+1, len(text))]
		for i := range len(pattern) {
			if reached[i] && (pattern[i] == '*' || next == anyText || next == anyName && pattern[i] != '/') {
				reached[i+1] = true
			}
		}
		if next == "" {
			return reached[len(pattern)]
		}
		if next == anyText || next == anyName {
			continue
		}
		for i := len(pattern); i >= 0; i-- {
			stays := reached[i] && i < len(pattern) && pattern[i] == '*'
			reached[i] = stays || i > 0 && reached[i-1] && pattern[i-1] == next[0]
		}
	}
}

// fitOperand is fitText for a word that may be a path, and so has other spellings. It is sure only if they agree.
func fitOperand(pattern, text string, directories []string) Fit {
	fit := fitPath(pattern, text)
	if !strings.Contains(pattern, "/") && pattern != ".." && pattern != "~" && !strings.Contains(text, "/") {
		return fit
	}
	if !strings.Contains(text, "://") {
		switch cleaned := fitPath(pattern, resolve(".", text)); {
		case strings.Contains(text, ".."):
			fit = either(fit, cleaned)
		case fit == Surely && !isLiteral(strings.ReplaceAll(text, anyName, "")) && pattern != "*":
			fit = Maybe // the gap may hold ..
		default:
			fit = max(fit, cleaned)
		}
	}
	if strings.Contains(pattern, "/") || pattern == ".." || pattern == "~" {
		for _, directory := range directories {
			if !isAbsolute(text) {
				fit = either(fit, fitPath(pattern, resolve(directory, text)))
			}
		}
	}
	return fit
}

// fitPath knows that the home directory is an absolute path, and where systems keep it.
func fitPath(pattern, text string) Fit {
	if isInHome(text) && strings.HasPrefix(pattern, "/") {
		below := func(home string) Fit { return fitText(pattern, path.Clean(home+text[1:])) }
		return either(below("/root"), either(below("/home/"+anyName), below("/Users/"+anyName)))
	}
	return fitText(pattern, text)
}

func isInHome(text string) bool { return text == "~" || strings.HasPrefix(text, "~/") }

func isAbsolute(text string) bool { return strings.HasPrefix(text, "/") || isInHome(text) }

// resolve gives the shortest spelling of a path as seen from a directory. It keeps what a leading gap or ~ says.
func resolve(directory, name string) string {
	if !isAbsolute(name) && !strings.HasPrefix(name, anyText) {
		name = directory + "/" + name
	}
	first, rest, _ := strings.Cut(name, "/")
	if first == "~" || strings.HasPrefix(first, anyText) {
		return strings.TrimSuffix(first+"/"+path.Clean(strings.TrimLeft(rest, "/")), "/.")
	}
	if name = path.Clean(name); strings.HasPrefix(name, anyText) {
		return "./" + name
	}
	return name
}
