package screen

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// PersonalData returns, from left to right, the e-mail addresses, account
// numbers, national numbers and phone numbers in text.
//
// It looks for the kinds that Achromat does, but a false alarm here can stop an
// agent. So a number must be a word of its own, written as its kind is written:
// amounts, timestamps, UUIDs and digests pass, whatever their checksum.
func PersonalData(text string) (found []Finding) {
	for i := 0; i < len(text); i++ {
		var f Finding
		switch c := text[i]; {
		case isAlnum(c):
			if f = number(text, i); f.Kind == "" {
				i = skip(text, i+1, isAlnum) - 1
				continue
			}
		case c == '@':
			f = emailAddress(text, i)
		case c == '+' && !isAlnum(at(text, i-1)):
			f = internationalPhone(text, i)
		case c == '(' && at(text, i+4) == ')':
			f = northAmericanPhone(text, i)
		}
		if f.Kind != "" {
			found = append(found, f)
			i = f.End - 1
		}
	}
	return found
}

// number matches the kinds that can start a word, which its first bytes tell apart.
func number(text string, i int) Finding {
	if isLetter(text[i]) && isLetter(at(text, i+1)) {
		if !isDigit(at(text, i+3)) {
			return Finding{}
		}
		if f := iban(text, i); f.Kind != "" {
			return f
		}
		return nationalInsurance(text, i)
	}
	switch end := skip(text, i, isDigit); {
	case end-i > 3:
		return cardNumber(text, i)
	case end == i || !isDigit(at(text, end+1)) || !isDigit(at(text, end+2)):
		return Finding{}
	case text[end] == '-' && at(text, end+3) == '-':
		return socialSecurity(text, i)
	}
	return northAmericanPhone(text, i)
}

// emailAddress matches an address from its @. The domain must have a dot before
// two letters, which image@sha256:… and package@1.2.3 do not.
func emailAddress(text string, sign int) Finding {
	end := 0
	endOfLabel := func(after int) int { return skip(text, after+1, isAlnumOrDash) }
	for dot := endOfLabel(sign); at(text, dot) == '.' && isAlnumOrDash(text[dot-1]); dot = endOfLabel(dot) {
		if last := skip(text, dot+1, isLetter); last-(dot+1) >= 2 {
			end = last
		}
	}
	if end == 0 {
		return Finding{}
	}
	start := len(strings.TrimRightFunc(text[:sign], func(r rune) bool {
		return unicode.Is(unicode.Latin, r) || r < utf8.RuneSelf && (isDigit(byte(r)) || isOneOf(byte(r), "._%+-"))
	}))
	// as in o'brien
	if at(text, start-1) == '\'' && isLetter(at(text, start-2)) && !isAlnum(at(text, start-3)) && at(text, end) != '\'' {
		start -= 2
	} else if at(text, start-1) == '\\' && isOneOf(text[start], "nrt") { // an escape
		start++
	}
	if text[start] == '%' && at(text, end) == '%' && !isOneOf(at(text, start+1), "23") { // a search for it, and no escape
		start++
	}
	if start == sign {
		return Finding{}
	}
	return Finding{EmailAddress, start, end}
}

// fit returns the end of the layout if text has it from i to the end of a word,
// or 0. In a layout # is a digit, A a capital, _ a space, dot or hyphen, and ? a
// space that may be left out.
func fit(layout, text string, i int) int {
	for n := range len(layout) {
		c := at(text, i)
		var fits bool
		switch want := layout[n]; want {
		case '#':
			fits = isDigit(c)
		case 'A':
			fits = isUpper(c)
		case '_':
			fits = isSeparator(c)
		case '?':
			if c == ' ' {
				i++
			}
			continue
		default:
			fits = c == want
		}
		if !fits {
			return 0
		}
		i++
	}
	if isAlnum(at(text, i)) {
		return 0
	}
	return i
}

func isSeparator(c byte) bool { return c == ' ' || c == '.' || c == '-' }

// inLongerNumber reports whether a dot or a hyphen joins text[start:end] to more
// digits, as in a decimal fraction or a serial number.
func inLongerNumber(text string, start, end int) bool {
	joins := func(mark, beyond int) bool { return isOneOf(at(text, mark), ".-") && isDigit(at(text, beyond)) }
	return joins(start-1, start-2) || joins(end, end+1)
}

// socialSecurity leaves out the numbers that are never issued. It needs the
// hyphens, since a bank's routing number has nine digits too.
func socialSecurity(text string, i int) Finding {
	end := fit("###-##-####", text, i)
	if end == 0 || inLongerNumber(text, i, end) {
		return Finding{}
	}
	area, group, serial := text[i:i+3], text[i+4:i+6], text[i+7:end]
	if area == "000" || area == "666" || area >= "900" || group == "00" || serial == "0000" {
		return Finding{}
	}
	return Finding{USSocialSecurity, i, end}
}

// nationalInsurance leaves out the letters and prefixes that are never issued.
func nationalInsurance(text string, i int) Finding {
	const unusedPrefixes = "BG GB KN NK NT TN ZZ"
	end := fit("AA?##?##?##?A", text, i)
	if end == 0 || text[end-1] > 'D' {
		return Finding{}
	}
	if prefix := text[i : i+2]; strings.ContainsAny(prefix, "DFIQUV") || prefix[1] == 'O' ||
		strings.Contains(unusedPrefixes, prefix) {
		return Finding{}
	}
	return Finding{UKNationalInsurance, i, end}
}

func northAmericanPhone(text string, i int) Finding {
	layout := "###_###_####"
	if text[i] == '(' {
		layout = "(###)?###_####"
	} else if !isDigit(at(text, i+1)) {
		layout = "1_###_###_####"
	}
	end := fit(layout, text, i)
	if end == 0 || inLongerNumber(text, i, end) {
		return Finding{}
	}
	return Finding{PhoneNumber, i, end}
}

// internationalPhone matches a plus and the up to 15 digits of a country code
// and a number. A time zone, a build number or a signed amount is not one.
func internationalPhone(text string, plus int) Finding {
	if first := at(text, plus+1); !isDigit(first) || first == '0' {
		return Finding{}
	}
	end, digits, groups := 0, 0, 0
	for i := plus + 1; isDigit(at(text, i)); {
		next := skip(text, i, isDigit)
		if digits+next-i > 15 || isLetter(at(text, next)) {
			break
		}
		end, digits, groups = next, digits+next-i, groups+1
		i = skip(text[:min(next+2, len(text))], next, func(c byte) bool { return isSeparator(c) || c == '(' || c == ')' })
	}
	isDecimal := groups == 2 && at(text, skip(text, plus+1, isDigit)) == '.'
	if digits < 9 || digits == 9 && groups == 1 || isDecimal {
		return Finding{}
	}
	return Finding{PhoneNumber, plus, end}
}
