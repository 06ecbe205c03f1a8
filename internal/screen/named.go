package screen

import "strings"

// appendNamedPersonal finds the personal data that only its field's name gives away:
// in the field itself, and in each name=value, "name": "value" or "cvv 123" within the text.
func appendNamedPersonal(found []Finding, name, text string) []Finding {
	if kind := personalKind(name, text); kind != "" {
		return append(found, Finding{kind, 0, len(text)})
	}
	for i := range len(text) {
		var f Finding
		switch c := text[i]; {
		case c-'0' > '='-'0': // One comparison turns most bytes away, since the digits and both marks are in this range.
			continue
		case c == ':' || c == '=':
			f = namedAt(text, i)
		case isDigit(c) && at(text, i-1) == ' ' && endsInLabel(text[:i-1]):
			f = namedAt(text, i-1)
		}
		if f.Kind != "" {
			found = append(found, f)
		}
	}
	return found
}

// namedAt matches the value after the colon, equals sign or space at mark.
func namedAt(text string, mark int) Finding {
	isGap := func(c byte) bool { return isOneOf(c, ` "'`) }
	start := skip(text, mark+1, isGap)
	end := skip(text, start, func(c byte) bool { return isAlnum(c) || isOneOf(c, "-./") })
	end = max(start, skipBack(text, end, func(c byte) bool { return c == '.' })) // A full stop is the sentence's.
	if end-start < shortestFinding {
		return Finding{}
	}
	name := nameBefore(text[:skipBack(text, mark, isGap)])
	if grouped := endOfGroups(text, end); grouped > end {
		if kind := personalKind(name, text[start:grouped]); kind == AccountNumber || kind == PhoneNumber {
			return Finding{kind, start, grouped}
		}
	}
	return Finding{personalKind(name, text[start:end]), start, end}
}

// endsInLabel reports whether a text's last word may name the number after it with only a space between.
func endsInLabel(text string) bool {
	var buffer [len("passport")]byte
	word := text[skipBack(text, len(text), isLetter):]
	if len(word) > len(buffer) {
		return false
	}
	for i := range len(word) {
		buffer[i] = toUpper(word[i])
	}
	switch string(buffer[:len(word)]) {
	case "CVV", "CVC", "DOB", "SSN", "PASSPORT", "PHONE", "MOBILE", "TEL", "CELL", "FAX", "NUMBER", "NO", "IS":
		return true
	}
	return false
}

// endOfGroups returns the end of the few groups of digits that follow i, each after a space.
func endOfGroups(text string, i int) int {
	for range 4 {
		end := skip(text, i+1, isDigit)
		if at(text, i) != ' ' || end-(i+1) < 2 || isOneOf(at(text, end), "<>") || isAlnum(at(text, end)) {
			break
		}
		i = end
	}
	return i
}

// nameBefore returns the name that a text ends in, which may be written as in "account number is".
func nameBefore(text string) string {
	text = strings.TrimSuffix(text, " is")
	start := skipBack(text, len(text), isNameByte)
	if last := text[start:]; at(text, start-1) == ' ' && (strings.EqualFold(last, "number") || strings.EqualFold(last, "no")) {
		start = skipBack(text, start-1, isNameByte)
	}
	return text[start:]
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
	return kindOfNumber(lettersOf(name), value, digits)
}

// lettersOf returns a name's letters in lower case.
func lettersOf(name string) string {
	return strings.Map(func(r rune) rune {
		if r > 'z' || !isLetter(byte(r)) {
			return -1
		}
		return r | ('a' - 'A')
	}, name)
}

// kindOfNumber says what a value with so many digits is, given the letters of its name.
func kindOfNumber(name, value string, digits int) Kind {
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
	case digits >= 6 && digits*2 > len(value) && ends("accountnumber", "accountno", "accountnum", "accountnbr", "acctnumber",
		"acctno", "acctnum", "bankaccount"):
		if iban(value, 0).End == len(value) {
			return IBAN
		}
		return AccountNumber
	case isDialled(value, digits) && (name == "tel" || name == "cell" ||
		ends("phone", "phonenumber", "phoneno", "mobile", "mobilenumber", "mobileno", "cellnumber", "fax", "faxnumber", "msisdn")):
		return PhoneNumber
	}
	return ""
}

func isDialled(value string, digits int) bool {
	return digits >= 7 && digits <= 15 && strings.Trim(value, "0123456789+-.() ") == ""
}
