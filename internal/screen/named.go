package screen

import "strings"

// appendNamedPersonal finds the personal data that only its field's name gives away:
// in the field itself, and in each name=value or "name": "value" within the text.
func appendNamedPersonal(found []Finding, name, text string) []Finding {
	if kind := personalKind(name, text); kind != "" {
		return append(found, Finding{kind, 0, len(text)})
	}
	isGap := func(c byte) bool { return isOneOf(c, ` "'`) }
	for mark := range len(text) {
		if text[mark] != ':' && text[mark] != '=' {
			continue
		}
		nameEnd, start := skipBack(text, mark, isGap), skip(text, mark+1, isGap)
		end := skip(text, start, func(c byte) bool { return isAlnum(c) || isOneOf(c, "-./") })
		if kind := personalKind(text[skipBack(text, nameEnd, isNameByte):nameEnd], text[start:end]); kind != "" {
			found = append(found, Finding{kind, start, end})
		}
	}
	return found
}

func personalKind(name, value string) Kind {
	const shortestName, longestValue = len("dob"), len("2026-12-31T00:00:00.000+00:00")
	if len(name) < shortestName || len(value) > longestValue {
		return ""
	}
	digits := 0
	for _, c := range []byte(value) {
		if isDigit(c) {
			digits++
		}
	}
	if digits < 3 {
		return ""
	}
	name = strings.Map(func(r rune) rune {
		if r > 'z' || !isLetter(byte(r)) {
			return -1
		}
		return r | ('a' - 'A')
	}, name)
	ends := func(suffixes ...string) bool {
		for _, suffix := range suffixes {
			if strings.HasSuffix(name, suffix) {
				return true
			}
		}
		return false
	}
	switch {
	case digits >= 4 && ends("dob", "dateofbirth", "birthdate", "birthday", "bornon"):
		return BirthDate
	case digits >= 5 && len(value) <= 12 && ends("passport", "passportnumber", "passportno", "passportnum", "passportid"):
		return PassportNumber
	case digits == len(value) && digits <= 4 && ends("cvv", "cvc", "cvn", "csc", "cvvcode", "cvccode", "securitycode",
		"cardverification", "cardverificationvalue", "cardverificationcode", "cardverificationnumber"):
		return CardVerification
	case digits == 9 && len(value) <= 11 && ends("ssn", "socialsecuritynumber"):
		return USSocialSecurity
	}
	return ""
}
