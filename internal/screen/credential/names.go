package credential

import (
	"maps"
	"slices"
	"strings"
)

// A certainty is how sure a place is to hold a secret, and so how much the value must look like one.
type certainty int

const (
	noSecret   certainty = iota
	ifRandom             // a long random value is one, as under "key"
	ifNotWords           // any value but plain words is one, as under "token"
	always               // any value is one, as under "password"
)

type noun struct {
	word      string
	certainty certainty
}

// nouns end a secret's name. A long one may be glued to the word before it, as in PGPASSWORD.
var nouns = []noun{
	{"password", always}, {"passwd", always}, {"passphrase", always}, {"passcode", always}, {"secret", always},
	{"mnemonic", always}, {"pwd", always},
	{"token", ifNotWords}, {"credential", ifNotWords}, {"credentials", ifNotWords}, {"creds", ifNotWords},
	{"authorization", ifNotWords}, {"auth", ifNotWords}, {"bearer", ifNotWords}, {"cookie", ifNotWords}, {"cookies", ifNotWords},
	{"pass", ifNotWords}, {"pw", ifNotWords}, {"psk", ifNotWords}, {"pat", ifNotWords}, {"jwt", ifNotWords},
	{"sessid", ifNotWords}, {"jsessionid", ifNotWords}, {"passwords", ifNotWords},
	{"key", ifRandom}, {"keys", ifRandom}, {"sig", ifRandom}, {"secrets", ifRandom},
	{"signature", noSecret}, {"phrase", noSecret}, // Only in the compounds below.
}

// compounds are a noun with the word before it, where the two say more than the noun alone.
var compounds = func() map[string]certainty {
	// A "secret" is often the name of one. The others stand in for a card, or make a request idempotent.
	table := map[string]certainty{"secret": ifNotWords, "cardtoken": noSecret, "paymenttoken": noSecret, "clienttoken": noSecret}
	for c, names := range map[certainty]string{
		always: `apikey secretkey privatekey apitoken authtoken accesstoken refreshtoken bearertoken seedphrase recoveryphrase
			passphrase dbpass pgpass sshpass storepass keypass requirepass userpass adminpass rootpass
			smtppass rootpw bindpw masterauth apppass mailpass emailpass ftppass loginpass mysqlpass redispass ldappass`,
		ifNotWords: `accesskey accountkey sharedkey presharedkey masterkey signingkey encryptionkey licensekey appkey authkey
			subscriptionkey privkey apikeys`,
		ifRandom: `amzsignature googsignature approvaltoken confirmationtoken`,
		noSecret: `getsecret deletesecret removesecret describesecret`, // These take a secret's name.
	} {
		for name := range setOf(names) {
			table[name] = c
		}
	}
	return table
}()

// harmless are the words that, before a noun, make it a switch, a cursor, an id or a reference.
var harmless = setOf(`no ask show use with has is needs require requires skip allow enable disable generate prompt forgot
	page next prev previous pagination paging continuation cursor sync resume scroll start starting
	approval confirmation idempotency idempotence request dedup dedupe deduplication cancellation change lock
	max min num stop eos bos pad base quote from input output source target
	public pub publishable host cache partition sort range hash row primary foreign unique object file
	project issue routing lookup group kms gpg recv site existing pull tls boarding`)

// rounds are the words after which "pass" is no password.
var rounds = setOf(`first second third last final single multi one two all must should render high low band test tests`)

// uuidVendors issue keys that are UUIDs.
var uuidVendors = setOf(`snyk heroku hubspot postmark pinecone opsgenie scaleway splunk hec`)

// qualifiers may follow a noun without changing what it names, as in API_KEY_PROD.
// A word's number is not read, so b and base stand for b64 and base64 too.
var qualifiers = setOf(`value string data text plain plaintext raw hex b base hash new old confirm confirmation
	prod production staging dev test live`)

var nounsByEnd = func() (index [32][]noun) {
	for _, n := range nouns {
		end := n.word[len(n.word)-1] % 32
		index[end] = append(index[end], n)
	}
	return index
}()

var nameEndings = func() *endings {
	words := slices.Collect(maps.Keys(qualifiers))
	for _, n := range nouns {
		words = append(words, n.word)
	}
	return endingsOf(words...)
}()

// IsSecretName reports whether a header, a field or a variable with this name is there to hold a secret.
func IsSecretName(name string) bool { return certaintyOf(name) >= ifNotWords }

// certaintyOf goes by a name's last words, in any style: db_password, X-Api-Key, clientSecret or PGPASSWORD.
func certaintyOf(name string) certainty {
	if !nameEndings.mayHave(name[:skipBack(name, len(name), digit|dot|hyphen|underscore)]) && !strings.HasSuffix(name, "64") {
		return noSecret
	}
	var buffer [2][24]byte
	last, rest := lastWord(buffer[0][:0], name)
	for rest != "" && qualifiers[string(last)] {
		last, rest = lastWord(buffer[0][:0], rest)
	}
	if len(last) < 2 {
		return noSecret
	}
	for _, n := range nounsByEnd[last[len(last)-1]%32] {
		cut := len(last) - len(n.word)
		if cut < 0 || string(last[cut:]) != n.word {
			continue
		}
		before := last[:cut]
		if cut == 0 {
			before, _ = lastWord(buffer[1][:0], rest)
		}
		if c, ok := compounds[string(before)+n.word]; ok {
			return c
		}
		if harmless[string(before)] || cut > 0 && len(n.word) < len("token") { // as in monkey or bypass
			return noSecret
		}
		if (n.word == "pass" || n.word == "pw") && len(before) > 0 && !has(name, lower) && !rounds[string(before)] {
			return always // as in REACT_APP_PASS
		}
		return n.certainty
	}
	return noSecret
}

// takesUUID reports whether a UUID under a name such as "key" is a secret. It is in a variable such as
// SNYK_KEY, and in a token. In a field such as customer_key it is a record's id.
func takesUUID(name string) bool {
	var buffer [2][24]byte
	last, rest := lastWord(buffer[0][:0], name)
	before, _ := lastWord(buffer[1][:0], rest)
	return string(last) == "token" || uuidVendors[string(before)] || len(before) > 0 && !has(name, lower)
}

// lastWord appends the last word of a name to buffer, in lower case and less any number after it.
// Of a word that is too long for the buffer it takes the end.
func lastWord(buffer []byte, name string) (word []byte, rest string) {
	end := len(name)
	for end > 0 && !is(name[end-1], letter) {
		end--
	}
	start := skipBack(name, end, lower)
	if start == end {
		start = skipBack(name, end, upper)
	} else if is(at(name, start-1), upper) {
		start--
	}
	for _, c := range []byte(name[max(start, end-cap(buffer)):end]) {
		buffer = append(buffer, c|0x20)
	}
	return buffer, name[:start]
}
