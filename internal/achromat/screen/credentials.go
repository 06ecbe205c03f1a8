package screen

import "strings"

// Credentials returns, from left to right, the ten shapes of credential that
// Achromat refuses. Like the service it goes by prefix and length, so a dummy
// counts, and a prefix in the middle of a word, as in "risk-…", does not.
func Credentials(text string) []Finding { return collect(eachCredential, text) }

func eachCredential(text string, found func(Finding)) {
	for i := 0; i < len(text); i++ {
		var f Finding
		switch text[i] {
		case '-':
			f = keyBlock(text, i)
		case '.':
			f = jwt(text, i)
		case 'A', 'B', 'b', 'g', 'r', 's', 'x':
			if !isWord(at(text, i-1)) {
				f = token(text, i)
			}
		}
		if f.Kind != "" {
			found(f)
			i = f.End - 1
		}
	}
}

func isWord(c byte) bool         { return isAlnum(c) || c == '_' }
func isBase64URL(c byte) bool    { return isWord(c) || c == '-' }
func isUpperOrDigit(c byte) bool { return isUpper(c) || isDigit(c) }
func isAlnumOrDash(c byte) bool  { return isAlnum(c) || c == '-' }

// token matches the credentials that a prefix gives away, at the start of a word.
func token(text string, i int) Finding {
	kind, end := Kind(""), 0
	starts := func(prefix string) bool { return strings.HasPrefix(text[i:], prefix) }
	switch text[i] {
	case 'A':
		if starts("AKIA") || starts("ASIA") {
			kind, end = AWSKeyID, exactly(16, isUpperOrDigit, text, i+4)
		} else if starts("AIza") {
			kind, end = GoogleAPIKey, exactly(35, isBase64URL, text, i+4)
		}
	case 'g':
		if starts("github_pat_") {
			kind, end = GitHubToken, atLeast(20, isWord, text, i+11)
		} else if starts("gh") && at(text, i+3) == '_' && isOneOf(text[i+2], "opsru") {
			kind, end = GitHubToken, atLeast(20, isWord, text, i+4)
		}
	case 'x':
		if starts("xox") && at(text, i+4) == '-' && isOneOf(text[i+3], "abprs") {
			kind, end = SlackToken, atLeast(10, isAlnumOrDash, text, i+5)
		}
	case 's', 'r':
		if starts("sk-") {
			kind, end = APISecretKey, atLeast(20, isBase64URL, text, i+3)
		} else if strings.HasPrefix(text[i+1:], "k_live_") {
			kind, end = StripeLiveKey, atLeast(16, isAlnum, text, i+8)
		}
	case 'b', 'B':
		kind, end = BearerToken, bearer(text, i)
	}
	if end == 0 {
		return Finding{}
	}
	return Finding{kind, i, end}
}

// atWordEdge reports whether a word starts or ends just before text[i].
func atWordEdge(text string, i int) bool { return isWord(at(text, i-1)) != isWord(at(text, i)) }

// atLeast returns the furthest edge of a word that n or more bytes of the class
// lead to from i, or 0.
func atLeast(n int, class func(byte) bool, text string, i int) int {
	for end := skip(text, i, class); end >= i+n; end-- {
		if atWordEdge(text, end) {
			return end
		}
	}
	return 0
}

// exactly returns i+n if n bytes of the class lead from i to the edge of a word, or 0.
func exactly(n int, class func(byte) bool, text string, i int) int {
	if end := i + n; end <= len(text) && atWordEdge(text, end) && skip(text[:end], i, class) == end {
		return end
	}
	return 0
}

// bearer returns the end of the token that "Bearer" at i introduces, or 0.
func bearer(text string, i int) int {
	afterScheme := i + len("bearer")
	if afterScheme > len(text) || !isLetter(text[i+1]) || !strings.EqualFold(text[i:afterScheme], "bearer") {
		return 0
	}
	start := len(text) - len(strings.TrimLeftFunc(text[afterScheme:], IsSpace))
	if start == afterScheme {
		return 0
	}
	end := skip(text, start, func(c byte) bool { return isBase64URL(c) || isOneOf(c, ".~+/=") })
	if end-start < 20 {
		return 0
	}
	return end
}

// keyBlock matches the first line of a private key in PEM or PGP armour.
func keyBlock(text string, i int) Finding {
	const dashes, opening = "-----", "-----BEGIN "
	if !strings.HasPrefix(text[i:], opening) {
		return Finding{}
	}
	start := i + len(opening)
	end := skip(text, start, func(c byte) bool { return isUpper(c) || c == ' ' })
	switch label, closed := text[start:end], strings.HasPrefix(text[end:], dashes); {
	case closed && strings.HasSuffix(label, "PRIVATE KEY"):
		return Finding{PrivateKey, i, end + len(dashes)}
	case closed && label == "PGP PRIVATE KEY BLOCK":
		return Finding{PGPPrivateKey, i, end + len(dashes)}
	}
	return Finding{}
}

// jwt matches a token from the dot after its header. Starting from the header
// instead would read a long run of would-be headers over and over.
func jwt(text string, dot int) Finding {
	const opening = "eyJ" // how a JSON object starts in base64
	const shortest = len(opening) + 10
	if !strings.HasPrefix(text[dot+1:], opening) {
		return Finding{}
	}
	secondDot := skip(text, dot+1, isBase64URL)
	if secondDot-(dot+1) < shortest || at(text, secondDot) != '.' {
		return Finding{}
	}
	if end := atLeast(10, isBase64URL, text, secondDot+1); end != 0 {
		for start := skipBack(text, dot, isBase64URL); dot-start >= shortest; start++ {
			if strings.HasPrefix(text[start:], opening) && atWordEdge(text, start) {
				return Finding{JWT, start, end}
			}
		}
	}
	return Finding{}
}
