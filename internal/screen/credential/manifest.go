package credential

import "strings"

// scanManifests finds the values in each Kubernetes Secret of a text in YAML or JSON, whatever their names.
func (s *scanner) scanManifests() {
	if !strings.Contains(s.text, "ecret") {
		return
	}
	start := 0
	for document := range strings.SplitSeq(s.text, "\n---") {
		for _, mark := range [...]string{"kind: Secret", `kind: "Secret"`, `"kind":"Secret"`, `"kind": "Secret"`,
			"patch secret "} {
			if _, rest, ok := strings.Cut(document, mark); ok && (mark != "kind: Secret" || !is(at(rest, 0), letter)) {
				s.findInSecret(span{start, start + len(document)})
				break
			}
		}
		start += len(document) + len("\n---")
	}
}

func (s *scanner) findInSecret(document span) {
	text := s.text[:document.end]
	for i := skipTo(text, document.start, letter); i < len(text); i = skipTo(text, i, letter) {
		word := span{i, skip(text, i, nameByte)}
		colon := skip(text, word.end, quote)
		if i = word.end; at(text, colon) != ':' || s.of(word) != "data" && s.of(word) != "stringData" {
			continue
		}
		if brace := skip(text, colon+1, space); at(text, brace) == '{' {
			i = s.findInBraces(text, brace)
		} else {
			i = s.findInBlock(text, colon, word.start-skipBack(text, word.start, blank))
		}
	}
}

// findInBraces judges each value of the map that opens at i, and returns where it ends.
func (s *scanner) findInBraces(text string, i int) int {
	for ; i < len(text) && text[i] != '}'; i++ {
		if text[i] == ':' {
			v := s.valueAt(skip(text, i+1, space))
			s.judge(KubernetesSecret, always, v)
			i = max(i, v.end-1)
		}
	}
	return i
}

// findInBlock judges each value on the lines after i that are indented by more than indent, and returns where they end.
func (s *scanner) findInBlock(text string, i, indent int) int {
	keyIndent := 0
	for {
		i = skipTo(text, i, lineEnd)
		start := skip(text, i, space)
		depth, end := start-skipBack(text, start, blank), skipTo(text, start, lineEnd)
		if start == len(text) || depth <= indent {
			return i
		}
		if keyIndent == 0 || depth <= keyIndent { // A line that is deeper is part of a value.
			keyIndent = depth
			_, value, _ := strings.Cut(text[start:end], ":")
			start = skip(text[:end], end-len(value), blank|quote)
		}
		s.judge(KubernetesSecret, always, span{start, max(start, skipBack(text, end, blank|quote))})
		i = end
	}
}
