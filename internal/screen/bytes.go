package screen

import "strings"

// at returns text[i], or 0 outside the text.
func at(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

// skip returns the position of the first byte from i on that is not in the class.
func skip(text string, i int, class func(byte) bool) int {
	for i < len(text) && class(text[i]) {
		i++
	}
	return i
}

// skipBack returns the start of the bytes of the class that end just before i.
func skipBack(text string, i int, class func(byte) bool) int {
	for i > 0 && class(text[i-1]) {
		i--
	}
	return i
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool { return isUpper(toUpper(c)) }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }

// toUpper returns the capital of a letter.
func toUpper(letter byte) byte { return letter &^ ('a' - 'A') }

func isOneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

func isAlnumOrDash(c byte) bool { return isAlnum(c) || c == '-' }
func isNameByte(c byte) bool    { return isAlnumOrDash(c) || c == '_' }
