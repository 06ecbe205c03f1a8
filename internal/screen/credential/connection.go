package credential

import "strings"

// findAfterGap judges the value in `password= …`, which a connection string allows. To a shell that is an
// empty variable and then a program. So if the value could be a program's name, the finding takes in the
// gap too, and no mask can pass it off as one literal.
func (s *scanner) findAfterGap(name span, c certainty, gap span) {
	v := s.valueAt(gap.end)
	around := strings.ToLower(s.text[max(0, name.start-nearby):min(len(s.text), v.end+nearby)])
	isQuoted, value := v.start > gap.end, s.of(v)
	if key := skip(value, 0, letter|underscore); !isQuoted && (at(value, key) == '=' && key+1 < len(value) || s.isCode(name, gap.start-1, v)) {
		return
	}
	if !containsAny(around, "host=", "user=", "dbname=", "server=", "database=", "uid=", "user id=", "data source=") {
		if !has(s.of(name), lower) {
			return
		}
		c = min(c, ifNotWords)
	}
	if !has(value, upper) && !isQuoted {
		v.start = gap.start
	}
	s.judge(NamedSecret, c, v)
}

// findInPgpass judges the password in a line of PostgreSQL's password file, host:port:database:user:password,
// given the colon that would end its host.
func (s *scanner) findInPgpass(colon int) {
	field := func(i int) string {
		if at(s.text, i) == '*' {
			return "*"
		}
		return s.text[i:skip(s.text, i, nameByte)]
	}
	host := skipBack(s.text, colon, nameByte)
	if at(s.text, colon-1) == '*' {
		host--
	}
	if host == colon || host > 0 && !is(s.text[host-1], space|quote) {
		return
	}
	var fields [3]string
	for i := range fields {
		fields[i] = field(colon + 1)
		if colon += 1 + len(fields[i]); fields[i] == "" || at(s.text, colon) != ':' {
			return
		}
	}
	port, database, user := fields[0], fields[1], fields[2]
	isIPv6 := hasOnly(database, hex) && hasOnly(user, hex)
	if (port == "*" || len(port) >= 4 && isPort(port)) && !is(database[0], digit) && !is(user[0], digit) && !isIPv6 {
		s.judge(NamedSecret, always, s.valueAt(colon+1))
	}
}
