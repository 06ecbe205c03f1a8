package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A gap marks a part of a word that is not known. Input that has one of these bytes is only known less well for it.
const (
	anyText = "\x00" // the value of an expansion
	anyName = "\x01" // what a glob finds, which has no slash
	gaps    = anyText + anyName
)

// maxBraceWords bounds the words that one word's braces are expanded to. Beyond it they may be anything.
const maxBraceWords = 64

// A word is an argument as the program gets it, as far as that is known. The home directory is written "~".
type word struct {
	text string
	many bool // it stands for any number of such words, or for none
}

func anyWords() word { return word{text: anyText, many: true} }

func isLiteral(text string) bool { return !strings.ContainsAny(text, gaps) }

func startsWithGap(text string) bool { return text != "" && !isLiteral(text[:1]) }

func joinWords(words []word) string {
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.text
	}
	return strings.Join(texts, " ")
}

// expand gives the words that the shell makes of one word of a script.
func (f *finder) expand(source *syntax.Word) []word {
	braces := 0
	for _, part := range source.Parts {
		if literal, ok := part.(*syntax.Lit); ok {
			braces += strings.Count(literal.Value, "{")
		}
	}
	if braces > maxBraceWords {
		return []word{anyWords()}
	}
	split := syntax.Word{Parts: source.Parts}
	if braces == 0 || !syntax.SplitBraces(&split) {
		return f.fields(source.Parts)
	}
	choices, ok := expandBraces(split.Parts)
	if !ok || !f.spend(len(choices)*int(source.End().Offset()-source.Pos().Offset())) {
		return []word{anyWords()}
	}
	var words []word
	for _, parts := range choices {
		words = append(words, f.fields(parts)...)
	}
	return words
}

func expandBraces(parts []syntax.WordPart) (choices [][]syntax.WordPart, ok bool) {
	choices = [][]syntax.WordPart{nil}
	for _, part := range parts {
		brace, isBrace := part.(*syntax.BraceExp)
		if !isBrace || brace.Sequence {
			for i := range choices {
				choices[i] = append(choices[i], part)
			}
			continue
		}
		var endings, longer [][]syntax.WordPart
		for _, element := range brace.Elems {
			more, ok := expandBraces(element.Parts)
			if endings = append(endings, more...); !ok || len(endings)*len(choices) > maxBraceWords {
				return nil, false
			}
		}
		for _, choice := range choices {
			for _, ending := range endings {
				longer = append(longer, slices.Concat(choice, ending))
			}
		}
		choices = longer
	}
	return choices, true
}

// fields removes quotes and marks gaps. An expansion that is split into words ends what is known.
func (f *finder) fields(parts []syntax.WordPart) []word {
	var text strings.Builder
	var isQuoted, isGlob bool
	bracket := -1 // where the first unquoted [ is
	finish := func() word {
		known := text.String()
		if end := strings.LastIndexByte(known, ']'); bracket >= 0 && end > bracket {
			gap := anyName
			if strings.ContainsAny(known[bracket:end], "/"+anyText) {
				gap = anyText
			}
			known, isGlob = known[:bracket]+gap+known[end+1:], true
		}
		return word{text: f.withHome(known), many: isGlob}
	}
	for _, part := range parts {
		splits := false
		switch part := part.(type) {
		case *syntax.Lit:
			isGlob = writeUnquoted(&text, part.Value, &bracket) || isGlob
		case *syntax.SglQuoted:
			isQuoted = true
			text.WriteString(singleQuoted(part))
		case *syntax.DblQuoted:
			isQuoted, splits = true, slices.ContainsFunc(part.Parts, isList)
			text.WriteString(f.quoted(part.Parts, "$`\\\""))
		case *syntax.ExtGlob, *syntax.BraceExp:
			isGlob = true
			text.WriteString(anyName)
		case *syntax.ProcSubst, *syntax.ArithmExp:
			text.WriteString(anyText)
		default:
			value := f.valueOf(part)
			splits = value == anyText
			text.WriteString(value)
		}
		if splits {
			known, _, _ := strings.Cut(finish().text, anyText)
			if known == "" {
				return []word{anyWords()}
			}
			return []word{{text: known + anyText, many: isGlob}, anyWords()}
		}
	}
	if text.Len() == 0 && !isQuoted {
		return nil
	}
	return []word{finish()}
}

// withHome leaves a leading ~ only where it is known to be the user's home.
func (f *finder) withHome(text string) string {
	first, _, _ := strings.Cut(text, "/")
	switch {
	case !strings.HasPrefix(first, "~") || first == "~" && !f.setsPlaces:
		return text
	case f.setsPlaces || strings.ContainsAny(first, "+-0123456789"+gaps):
		return anyText + text[len(first):]
	}
	return "~/../" + text[1:]
}

func writeUnquoted(text *strings.Builder, source string, bracket *int) (isGlob bool) {
	for i := 0; i < len(source); i++ {
		switch c := source[i]; {
		case c == '\\' && i+1 < len(source):
			i++
			text.WriteByte(source[i])
		case c == '*' || c == '?':
			isGlob = true
			text.WriteString(anyName)
		default:
			if c == '[' && *bracket < 0 {
				*bracket = text.Len()
			}
			text.WriteByte(c)
		}
	}
	return isGlob
}

func singleQuoted(part *syntax.SglQuoted) string {
	if !part.Dollar {
		return part.Value
	}
	var text []byte
	for rest := part.Value; rest != ""; {
		if rest[0] != '\\' {
			text, rest = append(text, rest[0]), rest[1:]
			continue
		}
		// Bash reads each escape that Go has as Go does. It ends the string at a NUL.
		value, _, tail, err := strconv.UnquoteChar(rest, '\'')
		if err != nil || value == 0 || value > 0x7f {
			return string(text) + anyText
		}
		text, rest = append(text, byte(value)), tail
	}
	return string(text)
}

// quoted gives the text within double quotes or a here-document, where a backslash escapes only the given characters.
func (f *finder) quoted(parts []syntax.WordPart, escapes string) string {
	var text strings.Builder
	for _, part := range parts {
		literal, ok := part.(*syntax.Lit)
		if !ok {
			text.WriteString(f.valueOf(part))
			continue
		}
		for i, source := 0, literal.Value; i < len(source); i++ {
			if source[i] == '\\' && i+1 < len(source) && strings.IndexByte(escapes, source[i+1]) >= 0 {
				i++
			}
			text.WriteByte(source[i])
		}
	}
	return text.String()
}

// valueOf knows a plain $HOME and $PWD, unless the script may set them.
func (f *finder) valueOf(part syntax.WordPart) string {
	parameter, ok := part.(*syntax.ParamExp)
	if !ok || parameter.Param == nil || f.setsPlaces {
		return anyText
	}
	name := parameter.Param.Value
	isPlain := parameter.Short || int(parameter.End().Offset()-parameter.Pos().Offset()) == len("${}")+len(name)
	switch {
	case isPlain && name == "HOME":
		return "~"
	case isPlain && name == "PWD":
		return "."
	}
	return anyText
}

// isList reports whether an expansion may give several words within double quotes, as "$@" does.
func isList(part syntax.WordPart) bool {
	parameter, ok := part.(*syntax.ParamExp)
	if !ok {
		return false
	}
	if parameter.Exp != nil && parameter.Exp.Word != nil && parameter.Exp.Word.Lit() == "" {
		return true
	}
	return parameter.Param == nil || parameter.Param.Value == "@" || parameter.Index != nil || parameter.Excl
}
