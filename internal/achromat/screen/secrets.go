package screen

import (
	"encoding/base64"
	"slices"
	"strings"
)

// These are credentials that Achromat would accept and keep. A false alarm here
// stops what would have worked, so each goes by a mark that little else has.

// follows reports whether the text after some occurrence of mark is wanted.
func follows(text, mark string, isWanted func(rest string) bool) bool {
	for {
		_, rest, ok := strings.Cut(text, mark)
		if !ok || isWanted(rest) {
			return ok
		}
		text = rest
	}
}

// hasClientToken finds what `sidesign client add` prints, whoever's it is.
func hasClientToken(text string) bool {
	return follows(text, "sdsn_", func(rest string) bool { return skip(rest, 0, isAlnum) >= 20 })
}

func hasGitLabToken(text string) bool {
	return follows(text, "glpat-", func(rest string) bool { return skip(rest, 0, isBase64URL) >= 20 })
}

// hasAWSSecretKey needs the key's name before it, since 40 such characters could be a commit's hash.
func hasAWSSecretKey(text string) bool {
	isAssigned := func(rest string) bool {
		start := skip(rest, 0, func(c byte) bool { return isOneOf(c, ` =:"'`) })
		return skip(rest, start, isBase64)-start == 40
	}
	return follows(text, "secret_access_key", isAssigned) || follows(text, "SECRET_ACCESS_KEY", isAssigned) || follows(text, "SecretAccessKey", isAssigned)
}

// hasBasicLogin finds HTTP's Basic scheme before the base64 of a user and a password.
func hasBasicLogin(text string) bool {
	return follows(text, "Basic ", func(rest string) bool {
		login, err := base64.RawStdEncoding.AppendDecode(make([]byte, 0, 64), []byte(rest[:skip(rest, 0, isBase64)]))
		if err != nil || len(login) < 8 || !slices.Contains(login, ':') || slices.ContainsFunc(login, func(c byte) bool { return c < ' ' || c > '~' }) {
			return false
		}
		user, password, _ := strings.Cut(string(login), ":")
		return password == "" && len(user) >= shortestToken || !isPlaceholder(password) // Some APIs take their key as the user.
	})
}

func isBase64(c byte) bool { return isAlnum(c) || c == '+' || c == '/' }
