package screen

import "strings"

// ibanLength returns the length of a country's IBANs, or 0 if it has none.
func ibanLength(country string) int {
	switch country {
	case "NO":
		return 15
	case "BE":
		return 16
	case "DK", "FI", "FK", "FO", "GL", "NL", "SD":
		return 18
	case "MK", "SI":
		return 19
	case "AT", "BA", "EE", "KZ", "LT", "LU", "MN", "XK":
		return 20
	case "CH", "HR", "LI", "LV":
		return 21
	case "BG", "BH", "CR", "DE", "GB", "GE", "IE", "ME", "RS", "VA":
		return 22
	case "AE", "GI", "IL", "IQ", "OM", "SO", "TL":
		return 23
	case "AD", "CZ", "ES", "MD", "PK", "RO", "SA", "SE", "SK", "TN", "VG":
		return 24
	case "LY", "PT", "ST":
		return 25
	case "IS", "TR":
		return 26
	case "BI", "DJ", "FR", "GR", "IT", "MC", "MR", "SM":
		return 27
	case "AL", "AZ", "BY", "CY", "DO", "GT", "HN", "HU", "LB", "NI", "PL", "SV":
		return 28
	case "BR", "EG", "PS", "QA", "UA":
		return 29
	case "JO", "KW", "MU", "YE":
		return 30
	case "MT", "SC":
		return 31
	case "LC":
		return 32
	case "RU":
		return 33
	}
	return 0
}

// iban matches an account number of its country's length that passes ISO 13616's
// check, written whole or in groups of four, in either case.
func iban(text string, start int) Finding {
	if !isDigit(at(text, start+2)) || !isDigit(at(text, start+3)) {
		return Finding{}
	}
	length := ibanLength(string([]byte{toUpper(text[start]), toUpper(text[start+1])}))
	grouped := at(text, start+4) == ' '
	end := start + length
	if grouped {
		end += (length - 1) / 4
	}
	if length == 0 || !isAlnum(at(text, end-1)) || isAlnum(at(text, end)) {
		return Finding{}
	}
	var sum uint64
	for i := start + 4; i < end; i++ {
		if isAlnum(text[i]) {
			sum = appendMod97(sum, text[i])
		} else if !grouped || text[i] != ' ' || (i-start)%5 != 4 {
			return Finding{}
		}
	}
	for i := start; i < start+4; i++ { // The country and the check digits count last.
		sum = appendMod97(sum, text[i])
	}
	isDigest := strings.Trim(text[start:end], "0123456789abcdef") == "" && skip(text, start+2, isDigit) < end
	if sum%97 != 1 || isDigest {
		return Finding{}
	}
	return Finding{IBAN, start, end}
}

// appendMod97 writes c after the number sum, of which only the rest by 97 matters.
// A letter stands for 10 to 35.
func appendMod97(sum uint64, c byte) uint64 {
	if sum > 1e16 {
		sum %= 97
	}
	if isDigit(c) {
		return sum*10 + uint64(c-'0')
	}
	return sum*100 + uint64(toUpper(c)-'A') + 10
}

// cardNumber matches a number that a card network could issue and that passes
// Luhn's check, written whole or in groups as on a card.
func cardNumber(text string, start int) Finding {
	const shortest, longest = 13, 19
	end, sums := luhn{}.add(text, start)
	digits, separator := end-start, at(text, end)
	grouped := digits == 4 && (separator == ' ' || separator == '-')
	for digits <= longest {
		if digits >= shortest && sums.passes() && isIssued(text[start:end], digits) && !isAlnum(at(text, end)) &&
			!inLongerNumber(text, start, end) {
			return Finding{CardNumber, start, end}
		}
		if !grouped || at(text, end) != separator {
			break
		}
		from := end + 1
		end, sums = sums.add(text, from)
		group := end - from
		if group == 0 || group > 6 {
			break
		}
		digits += group
		grouped = group >= 4 // Only the last group may be shorter.
	}
	return Finding{}
}

// isIssued reports whether a network has cards of n digits that start so. One
// number in ten passes Luhn's check, so this is what keeps timestamps out.
func isIssued(number string, n int) bool {
	switch prefix := (number[0]-'0')*10 + number[1] - '0'; {
	case prefix == 34 || prefix == 37: // American Express
		return n == 15
	case prefix/10 == 3: // Diners Club, JCB
		return n == 14 || n == 16
	case prefix/10 == 4: // Visa
		return n == 13 || n == 16 || n == 19
	case 22 <= prefix && prefix <= 27, prefix/10 == 5: // Mastercard, Mir
		return n == 16
	case prefix/10 == 6: // Discover, Maestro, UnionPay
		return n >= 16
	}
	return false
}

// A luhn is Luhn's check of the digits so far. Every second digit from the right
// counts as the digit sum of its double, so it keeps a sum for either case.
type luhn struct{ ifLast, ifFollowed uint }

// add takes in the digits from i on, and returns where they end.
func (l luhn) add(text string, i int) (int, luhn) {
	const doubled = "0246813579"
	for ; i < len(text) && isDigit(text[i]); i++ {
		digit := text[i] - '0'
		l = luhn{l.ifFollowed + uint(digit), l.ifLast + uint(doubled[digit]-'0')}
	}
	return i, l
}

func (l luhn) passes() bool { return l.ifLast%10 == 0 }
