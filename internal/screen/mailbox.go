package screen

import (
	"path"
	"slices"
	"strings"
)

// maxCommand is how far before an address its command is looked for, which keeps the screen linear.
const maxCommand = 256

// isMailbox tells a person's address from what is only written like one: a login on a remote host, a
// URL's user and host, an image for dense screens, a systemd unit or a Google service account.
func isMailbox(name, text string, match Finding) bool {
	user, host, _ := strings.Cut(text[match.Start:match.End], "@")
	if name == "host" || name == "hostname" || name == "remote" || user == "noreply" || user == "no-reply" {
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
