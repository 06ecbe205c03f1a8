package screen

import (
	"cmp"
	"slices"
	"strings"

	"sidesign/internal/screen/credential"
	"sidesign/internal/text/rawjson"
)

// A line is a list's strings, written as a shell's command.
type line struct {
	text  string
	words []word
}

// A word is text[start:end] of its line, and the item of the list that has the index.
type word struct{ index, start, end int }

// eachString calls do with each string that is not empty in the list whose items start at i.
func eachString(document string, i int, do func(index int, text string)) {
	index := 0
	for start, end := rawjson.NextValue(document, i); document[start] != ']'; start, end = rawjson.NextValue(document, end) {
		if document[start] == ',' {
			index++
		} else if document[start] == '"' && end-start > len(`""`) {
			do(index, rawjson.Decode(document[start:end]))
		}
	}
}

// commandLine joins the strings of the list whose items start at i. A space goes before each.
func commandLine(document string, i int) (l line) {
	var joined strings.Builder
	eachString(document, i, func(index int, text string) {
		quote := ""
		if strings.Contains(text, " ") && !strings.Contains(text, "'") {
			quote = "'"
		}
		joined.WriteString(" " + quote)
		l.words = append(l.words, word{index, joined.Len(), joined.Len() + len(text)})
		joined.WriteString(text + quote)
	})
	l.text = joined.String()
	return l
}

// findInArguments reads the list whose items start at i as the arguments of each
// program, as in ["--password", "…"]. It returns the findings by the index of their item.
func findInArguments(document string, i int, programs []string) map[int][]Finding {
	hasFlag := false
	eachString(document, i, func(index int, text string) {
		hasFlag = hasFlag || text[0] == '-' || index == 0 && credential.IsSecretName(text)
	})
	if !hasFlag {
		return nil
	}
	if programs == nil {
		programs = []string{""}
	}
	l, found := commandLine(document, i), map[int][]Finding{}
	for _, program := range programs {
		for _, c := range credential.Find(program + l.text) {
			start, end := c.Start-len(program), c.End-len(program)
			n, _ := slices.BinarySearchFunc(l.words, start, func(w word, start int) int { return cmp.Compare(w.end-1, start) })
			if n < len(l.words) && l.words[n].start <= start {
				w := l.words[n]
				found[w.index] = append(found[w.index], Finding{Kind(c.Kind), start - w.start, min(end, w.end) - w.start})
			}
		}
	}
	return found
}
