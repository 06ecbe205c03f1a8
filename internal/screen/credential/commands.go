package credential

import (
	"maps"
	"slices"
	"strings"
)

// A command is a program that takes a secret by a flag with no telling name, or by none.
type command struct {
	password string // the flags whose value is the password, separated by spaces
	glued    bool   // that value counts only if no space is before it, as with mysql -pSECRET
	login    string // the flags whose value is a name, a mark and the password
	cookie   string // the flag whose value is a list of cookies
	anyWord  bool   // the password is one of its plain arguments
	operands bool   // it takes no secret, and acts on its plain arguments
}

var commands = func() map[string]command {
	table := map[string]command{}
	for names, c := range map[string]command{
		"mysql mysqldump mysqladmin mysqlimport mysqlcheck mysqlsh mariadb mariadb-dump 7z 7za rar unrar": {password: "-p",
			glued: true},

		"sshpass mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher-shell " +
			"useradd usermod": {password: "-p"},

		"login":                                      {password: "-p"}, // of docker, podman, helm, az, oc and others
		"redis-cli valkey-cli redis-benchmark":       {password: "-a"},
		"sqlcmd bcp osql ipmitool zip unzip":         {password: "-P"},
		"mosquitto_pub mosquitto_sub":                {password: "-P"}, //nolint:misspell // So the program is called.
		"ldapsearch ldapadd ldapmodify":              {password: "-w"},
		"ldapdelete ldapwhoami ldappasswd":           {password: "-w -s"},
		"add-generic-password":                       {password: "-w"},
		"snmpget snmpwalk snmpset":                   {password: "-A -X"},
		"ssh-keygen":                                 {password: "-N -P"},
		"openssl":                                    {password: "-k -K"},
		"curl":                                       {login: "-u -U --user --proxy-user", cookie: "-b"},
		"http https xh":                              {login: "-a --auth"},
		"lftp smbclient rpcclient etcdctl":           {login: "-u -U --user"},
		"secret":                                     {login: "--from-literal"}, // of kubectl create
		"htpasswd sqlplus mkpasswd":                  {anyWord: true},
		"add_user change_password authenticate_user": {anyWord: true}, // of rabbitmqctl
		"wpa_passphrase ConvertTo-SecureString":      {anyWord: true},

		// These end the command before them, and have flags of their own.
		"ssh scp sftp rsync ssh-copy-id autossh sshfs psql run exec": {},

		"rm rmdir mkdir mv cp ln shred unlink chmod chown chgrp kill pkill killall userdel dropdb kubectl " +
			"delete destroy drop truncate purge uninstall DELETE DROP TRUNCATE Remove-Item": {operands: true},
	} {
		for name := range strings.FieldsSeq(names) {
			table[name] = c
		}
	}
	return table
}()

var commandEndings = endingsOf(slices.Collect(maps.Keys(commands))...)

// readersOfSecrets are what a command has in it if it reads a secret from its standard input.
var readersOfSecrets = []string{
	"password-stdin", "passwd", "sudo -S",
	"--with-token", "--passphrase-fd", "kinit", "cryptsetup", " login", " secret",
}

// findInCommand follows a shell's command word by word, and judges the arguments that are secrets to it.
func (s *scanner) findInCommand(word span) {
	text, before, after := s.of(word), at(s.text, word.start-1), at(s.text, word.end)
	isArgument := word.start == 0 || is(before, space|quote)
	switch {
	case text[0] == '-':
		if isArgument {
			s.findAfterFlag(word)
		}
	case text == "echo" || text == "printf":
		s.findPiped(word.end)
	case len(text) == len("net") && is(after, blank) && strings.EqualFold(text, "net"):
		s.findInNet(word.end)
	case text == "sudo" && strings.HasPrefix(s.text[word.end:], " -S"): // It reads a password, perhaps from <<<.
		s.mention = mention{end: word.end}
	case text == "login" && hasSuffix(s.text[:word.start], "vault ", "bao "):
		s.findInVaultLogin(word.end)
	case s.command.anyWord && isArgument && !s.hasOperands:
		v := s.valueAt(skipBack(s.text, word.start, quote))
		if user, rest, ok := strings.Cut(s.of(v), "/"); ok && strings.Contains(rest, "@") { // Oracle's user/password@database
			v = span{v.start + len(user) + 1, v.start + strings.LastIndexByte(s.of(v), '@')}
		}
		s.judge(NamedSecret, ifNotWords, v)
	case is(after, blank) && commandEndings.mayHave(text):
		s.noteCommand(text)
	}
}

func (s *scanner) noteCommand(word string) {
	switch c, ok := commands[word]; {
	case c.operands:
		s.hasOperands = true
	case ok:
		s.command, s.hasOperands = c, s.hasOperands && c != command{}
	}
}

// findInVaultLogin judges the token that may follow `vault login`, which ends at i.
func (s *scanner) findInVaultLogin(i int) {
	if v := s.valueAt(skip(s.text, i, blank)); hasOnly(s.of(v), nameByte) && at(s.text, v.start) != '-' {
		s.judge(NamedSecret, ifNotWords, v)
	}
}

// findInNet judges the password in Windows's `net user NAME …` and `net use [DRIVE:] SHARE …`, whose first word ends at i.
func (s *scanner) findInNet(i int) {
	next := func() span {
		v := s.valueAt(skip(s.text, i, blank))
		i = skip(s.text, v.end, quote)
		return v
	}
	switch verb := strings.ToLower(s.of(next())); verb {
	case "user":
		if name := s.of(next()); name == "" || name[0] == '/' {
			return
		}
	case "use":
		for range 2 { // A share has backslashes, which valueAt may take for escapes.
			if start := skip(s.text, i, blank); at(s.text, start) == '\\' || at(s.text, start+1) == ':' {
				i = skipTo(s.text[:min(len(s.text), start+256)], start, space)
			}
		}
	default:
		return
	}
	v := next()
	if hasPrefixFold(s.of(v), "/user:") {
		v = next()
	}
	switch after := at(s.text, skip(s.text, i, blank)); {
	case at(s.text, v.start) == '/':
	case is(after, alnum) || strings.HasSuffix(s.of(v), "."): // a sentence, as in "net user growth was slow"
		s.judge(NamedSecret, ifNotWords, v)
	default:
		s.judge(NamedSecret, always, v)
	}
}

func (s *scanner) findAfterFlag(word span) {
	flag, start, isGlued := s.splitFlag(word)
	isSpaced := is(at(s.text, start), blank)
	if start = skip(s.text, start, blank); at(s.text, start) == '-' && isSpaced {
		return
	}
	switch c := s.command; {
	case isListed(flag, c.password):
		switch v := s.valueAt(start); {
		case isPort(s.of(v)) && strings.Contains(s.of(v), ":"), c.glued && isSpaced:
		case isGlued && !c.glued: // It may be a longer flag, as in openssl -keyout.
			s.judge(NamedSecret, ifNotWords, v)
		default:
			s.judge(NamedSecret, always, v)
		}
	case isListed(flag, c.login):
		s.judgeLogin(s.valueAt(start))
	case flag == c.cookie:
		s.judgeCookies(s.valueAt(start))
	case flag == "-u" || flag == "-U" || flag == "--user" || flag == "--username":
		s.hasUser = s.hasUser || !strings.HasSuffix(s.text[:word.start], "sudo ")
	case s.hasUser && !s.hasOperands && (flag == "-p" || flag == "-P") && !isGlued:
		if v := s.valueAt(start); !isPort(s.of(v)) {
			s.judge(NamedSecret, ifNotWords, v)
		}
	}
}

// splitFlag returns a word's flag, where its value may start, and whether that is within the word.
func (s *scanner) splitFlag(word span) (flag string, start int, isGlued bool) {
	flag = s.of(word)
	isGlued = flag[1] != '-' && len(flag) > 2
	switch next := at(s.text, word.end); {
	case isGlued && s.command.login != "" && strings.HasSuffix(flag, "u") && is(next, blank): // as in curl -su
		return "-u", word.end, false
	case isGlued:
		return flag[:2], word.start + 2, true
	case next == '=':
		return flag, word.end + 1, false
	}
	return flag, word.end, false
}

func isListed(flag, flags string) bool {
	for listed := range strings.SplitSeq(flags, " ") {
		if listed == flag {
			return true
		}
	}
	return false
}

// isPort reports whether a value is a port or a mapping of ports, which -p also stands for.
func isPort(value string) bool {
	first, _, _ := strings.Cut(value, ":")
	return len(first) <= 5 && hasOnly(first, digit)
}

// judgeLogin judges the password in user:password, or in the like with a comma, a percent sign or an equals sign.
func (s *scanner) judgeLogin(v span) {
	mark := strings.IndexAny(s.of(v), ":,%=")
	switch {
	case mark < 0 || isPlaceholder(s.of(v)):
	case v.start+mark+1 < v.end:
		s.judge(NamedSecret, always, span{v.start + mark + 1, v.end})
	case is(at(s.text, v.end), quote) && !is(at(s.text, v.start-1), quote): // name='password'
		s.judge(NamedSecret, always, s.valueAt(v.end))
	default: // Some APIs take their key as the user.
		s.judge(NamedSecret, ifRandom, span{v.start, v.start + mark})
	}
}

// findPiped judges what echo or printf, which ends at i, gives to a command that reads a secret.
func (s *scanner) findPiped(i int) {
	for range 2 { // The first argument may be a flag or a format.
		v := s.valueAt(skip(s.text, i, blank))
		i = skip(s.text, v.end, quote|blank)
		if at(s.text, i) != '|' {
			continue
		}
		if reader := s.text[i+1:]; ReadsSecret(reader) {
			if strings.Contains(firstCommand(reader), "chpasswd") {
				s.judgeLogin(v)
			} else {
				s.judge(NamedSecret, always, v)
			}
			return
		}
	}
}

// ReadsSecret reports whether the first command of a text reads a secret from its standard input.
func ReadsSecret(text string) bool { return containsAny(firstCommand(text), readersOfSecrets...) }

func firstCommand(text string) string {
	return text[:strings.IndexAny(text[:min(len(text), 200)]+"|", "|;&\n")]
}
