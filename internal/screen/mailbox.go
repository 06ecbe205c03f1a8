package screen

import (
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxCommand is how far before an address its command is looked for, which keeps the screen linear.
const maxCommand = 256

// isMailbox tells a person's address from what is only written like one: a login on a remote host, a
// URL's user and host, an image for dense screens, a systemd unit, a Google service account or a pattern.
func isMailbox(name, text string, match Finding) bool {
	user, host, _ := strings.Cut(text[match.Start:match.End], "@")
	if name == "host" || name == "hostname" || name == "remote" || user == "noreply" || user == "no-reply" {
		return false
	}
	if isPattern(text[:match.Start], user, text[match.End:]) {
		return false
	}
	if user == "git" || isDigit(host[0]) && strings.HasPrefix(host[1:], "x.") && strings.Count(host, ".") == 1 {
		return false
	}
	if strings.HasSuffix(host, ".service") || strings.HasSuffix(host, ".gserviceaccount.com") {
		return false
	}
	start := skipBack(text, match.Start, func(c byte) bool { return c > ' ' && !isOneOf(c, `/@?,"`) })
	if strings.HasSuffix(text[:start], "://") {
		return strings.HasSuffix(text[:start], "mailto://")
	}
	return !isRemoteLogin(text[max(0, match.Start-maxCommand):match.Start], text[match.End:])
}

// isPattern reports whether an address's user has a wildcard of LIKE, of a glob or of a regular expression in it or
// just before it. Such an address fits many people, and a mask would make it look like one person's.
// With a star on each side it is one address, in bold or searched for.
func isPattern(before, user, after string) bool {
	switch {
	case strings.Contains(user, "%") || strings.Trim(user, "._+-") == "" || strings.HasSuffix(user, "+"):
		return true
	case endsInStrayByte(before): // what is left of %admin@… once it has been read as an escape
		return true
	case strings.HasPrefix(user, ".+") || user[0] == '+' && isOneOf(at(before, len(before)-1), "])"):
		return true
	case strings.HasSuffix(before, "*"):
		return !strings.HasSuffix(before, "**") && !strings.HasPrefix(strings.TrimPrefix(after, "."), "*")
	}
	return strings.HasSuffix(before, "?") && (len(user) == 1 || !isAlnum(user[0]))
}

func endsInStrayByte(text string) bool {
	r, size := utf8.DecodeLastRuneInString(text)
	return r == utf8.RuneError && size == 1
}

// isRemoteLogin reports whether a user@host between before and after is the target of ssh or its like.
func isRemoteLogin(before, after string) bool {
	hasPath := at(after, 0) == ':'
	if hasPath && isOneOf(at(after, 1), "/~") {
		return true
	}
	if !hasPath && !strings.Contains(before, "sh") && !strings.Contains(before, "sftp") {
		return false
	}
	words := strings.Fields(before[strings.LastIndexAny(before, ";|&\n")+1:])
	for i, word := range slices.Backward(words) {
		switch path.Base(strings.TrimLeft(word, "\"'`$(")) {
		case "ssh", "sftp", "mosh", "autossh", "ssh-copy-id":
			return areOptions(words[i+1:])
		case "scp", "rsync", "sshfs", "git":
			return hasPath
		}
	}
	return false
}

// areOptions reports whether words are only flags and their values. An address after anything else is
// part of the remote command, or of a sentence that mentions ssh.
func areOptions(words []string) bool {
	for i, word := range words {
		if word[0] != '-' && word != `\` && word != `"` && word != "'" && (i == 0 || words[i-1][0] != '-') {
			return false
		}
	}
	return true
}
