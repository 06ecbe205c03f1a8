package credential

import (
	"net/url"
	"path"
	"strings"
)

// nonSecrets are the words that a secret's place holds when it holds none.
var nonSecrets = setOf(`true false null nil none yes off n/a undefined unknown unset empty blank required optional default auto
	enabled disabled string str text prompt ask stdin env value redacted placeholder hidden masked omitted removed
	provided unchanged varchar oauth1 oauth2 sigv4`)

// secretWords are those by which a value describes a secret instead of being one, as in your_api_key.
var secretWords = setOf(`password passwd passphrase pass pwd pw secret secrets token key apikey credential credentials
	placeholder redacted name`)

// describingWords may stand beside them in a description. With any other, as in SuperSecretPassword, it is a password.
var describingWords = setOf(`your the a an of for to or in here goes enter insert example sample dummy some new old current
	api access auth client consumer private public app db database user account login id value string file path
	encryption encrypted hash label ssh gpg ftp webdav wifi proxy server refresh username`)

// storeWords are those by which a relative path is known to lead to a file or into a store.
var storeWords = setOf(`path secret secrets vault kv key keys cert certs ssh ssl tls config conf etc projects credentials`)

var fileExtensions = setOf(`.pem .key .crt .pub .p12 .pfx .jks .json .yaml .yml .txt .env .conf .gpg .asc`)

// isSecret reports whether a value is a secret, given how certain its place is to hold one.
func isSecret(value string, c certainty) bool {
	value = strings.TrimSpace(value)
	switch {
	case len(value) < [...]int{ifRandom: 16, ifNotWords: 6, always: 3}[c],
		isPlaceholder(value), isLocation(value, c), isVersion(value):
		return false
	case c == always:
		return !isDescription(value)
	case has(value, space) || isAddress(value):
		return false
	case c == ifNotWords:
		isWordWithNumber := has(value, digit) && has(value, lower) && // as in hunter2 and Winter2026!
			!strings.ContainsFunc(value, func(r rune) bool { return r > '~' || !is(byte(r), alnum) && !isOneOf(byte(r), "!@#$") })
		return isWordWithNumber || !isWords(value)
	default:
		return !isWords(value) && !isUUID(value) && !fileExtensions[path.Ext(value)] &&
			strings.Trim(value, "%") == value && hasOnly(strings.ReplaceAll(value, "%", ""), base64URL|base64Sign)
	}
}

func isPlaceholder(value string) bool {
	if plain, err := url.PathUnescape(value); err == nil {
		value = plain
	}
	if strings.Trim(value, "*xX.•#_-?") == "" || value == "%s" || nonSecrets[strings.ToLower(value)] {
		return true
	}
	for _, opening := range [...]string{"${", "$(", "{{", "`", "<(", "<%", "#{", "%(", "!Ref ", "[PLACEHOLDER_", "PLACEHOLDER_",
		"$env:"} {
		if strings.HasPrefix(value, opening) {
			return true
		}
	}
	if name, ok := strings.CutPrefix(value, "$"); ok {
		return hasOnly(name, upper|digit|underscore) ||
			hasOnly(name, letter|underscore) && (has(name, underscore) || namesSecret(name))
	}
	if i := strings.IndexByte("[<{%", value[0]); i >= 0 && len(value) > 1 && value[len(value)-1] == "]>}%"[i] {
		name := strings.TrimSuffix(value[1:len(value)-1], "!r") // Python's {password!r}
		return hasOnly(name, upper|digit|underscore) || hasOnly(name, letter|underscore|hyphen|dot|blank)
	}
	return false
}

// isLocation reports whether a value says where a secret is: in a file, a variable or a store.
func isLocation(value string, c certainty) bool {
	for _, opening := range [...]string{"./", "../", "~/", "file:", "env:", "vault:", "arn:", "os.environ", "process.env"} {
		if strings.HasPrefix(value, opening) {
			return true
		}
	}
	if scheme := skip(value, 0, lower|digit); strings.HasPrefix(value[scheme:], "://") || strings.HasPrefix(value[1:], `:\`) {
		return true
	}
	if top := skip(value, 1, lower); value[0] == '/' && top > 3 && at(value, top) == '/' { // Base64 may start with a slash too.
		return true
	}
	if fileExtensions[path.Ext(value)] {
		return isWords(value)
	}
	first, _, isPath := strings.Cut(value, "/") // So is blue/horse/battery, unless it is marked as a password.
	return isPath && isWords(value) && (c != always || first == "" || isOneOf(first[0], "$.") || storeWords[first])
}

// isDescription reports whether a value only describes a secret, or is the name of a variable that holds one.
func isDescription(value string) bool {
	if !namesSecret(value) {
		return false
	}
	if hasOnly(value, upper|underscore) && has(value, underscore) || hasPrefixFold(value, "your") ||
		hasSuffix(value, "_name", "_api_key", "_api_secret") {
		return true
	}
	var buffer [24]byte
	for has(value, letter) {
		var word []byte
		if word, value = lastWord(buffer[:0], value); !secretWords[string(word)] && !describingWords[string(word)] {
			return false
		}
	}
	return true
}

// namesSecret reports whether a value is plain words, one of which names a secret.
func namesSecret(value string) bool {
	if has(value, digit) || !isWords(value) || strings.ContainsAny(strings.TrimLeft(value, "@"), "!#$%&*+@^~") {
		return false
	}
	var buffer [24]byte
	for value != "" {
		var word []byte
		if word, value = lastWord(buffer[:0], value); secretWords[string(word)] {
			return true
		}
	}
	return false
}

// isWords reports whether a value reads as words and numbers in any style, as do db-creds-v2 and MyToken.
func isWords(value string) bool {
	const longestWord, longestSuffix = 20, 4
	for i := skipTo(value, 0, alnum); i < len(value); i = skipTo(value, i, alnum) {
		start := i
		i = skip(value, i, lower)
		longest := i - start
		for is(at(value, i), upper) && skip(value, i+1, lower) > i+2 { // A capital starts three letters or more.
			i = skip(value, i+1, lower)
		}
		capitals := skip(value, i, upper)
		end := skip(value, capitals, digit)
		if is(at(value, end), letter) || max(longest, capitals-i) > longestWord ||
			capitals > start && end-capitals > longestSuffix {
			return false
		}
		i = end
	}
	return true
}

// isAddress reports whether a value is an account or a contract on a blockchain, where "token" means a coin.
func isAddress(value string) bool {
	return len(value) == 42 && strings.HasPrefix(value, "0x") && hasOnly(value[2:], hex)
}

// isVersion reports whether a value is a package's range of versions, as in "auth-token": "^5.0.2".
func isVersion(value string) bool {
	return strings.Count(value, ".") == 2 && hasOnly(strings.TrimLeft(value, "^~"), digit|dot)
}

func isUUID(value string) bool {
	return len(value) == 36 && strings.Count(value, "-") == 4 && hasOnly(value, hex|hyphen)
}
