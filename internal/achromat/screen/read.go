package screen

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sidesign/internal/rawjson"
	"sidesign/internal/service"
	"sidesign/internal/target"
	"sidesign/internal/textfile"
)

const (
	// maxInflated is Achromat's limit for a body, so no more could be of use to it.
	maxInflated = 64 << 10

	gzipMagic = "\x1f\x8b"
)

// readRequest reads all of a request that an agent fills with data. Its error is
// the refusal of a body that cannot be read.
func (in *inspection) readRequest(req *service.Request) *service.Error {
	if !req.HasCall() {
		if in.note(in.kinds(target.Path(req.URL)), "", "the URL's path"); in.refused != nil {
			req.URL = &url.URL{Path: "/[screened]", RawQuery: req.URL.RawQuery} // The refusal's log line has the path.
		}
	}
	if req.URL.RawQuery != "" {
		in.readQuery(req.URL.RawQuery)
	}
	if len(req.Body) == 0 {
		return nil
	}
	for _, coding := range req.Header["Content-Encoding"] {
		if !slices.Contains([]string{"", "identity", "gzip", "x-gzip"}, strings.ToLower(coding)) {
			return invalid("the screen reads no Content-Encoding but gzip, so nothing was sent; send the body uncompressed")
		}
	}
	if bytes.HasPrefix(req.Body, []byte(gzipMagic)) {
		inflated := inflate(req.Body)
		if len(inflated) > maxInflated || bytes.HasPrefix(inflated, []byte(gzipMagic)) {
			return invalid("the body inflates to over 64 KiB or is compressed twice, so the screen cannot read it and nothing was sent; send it uncompressed")
		}
		in.readBody(inflated, false)
	}
	in.readBody(req.Body, req.HasCall() && req.Call().Parsed) // Even gzip has room for plain text.
	return nil
}

// inflate returns as much as can be had from a gzip stream, whole or broken.
func inflate(body []byte) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return nil
	}
	inflated, _ := io.ReadAll(io.LimitReader(reader, maxInflated+1))
	return inflated
}

func (in *inspection) readQuery(query string) {
	decode := func(s string) string { return peel(strings.ReplaceAll(s, "+", " ")) }
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		name = decode(name)
		inName := in.kinds(name)
		if in.note(inName, "", "the query"); inName != nil || !isPlain(name) {
			name = ""
		}
		in.note(in.kinds(decode(value)), name, "the query")
	}
	in.noteNew(in.kinds(query), "the query") // A match may hold a bare +, & or =.
}

func (in *inspection) readBody(body []byte, isJSON bool) {
	if unmarked := bytes.TrimPrefix(body, []byte("\uFEFF")); isJSON || json.Valid(unmarked) {
		in.readJSON(string(unmarked))
		return
	}
	text := string(body)
	in.readText(text)
	if decoded := textfile.Text(body); decoded != strings.TrimPrefix(text, "\uFEFF") {
		in.readText(decoded)
	} else if strings.Contains(text, "+") && !strings.Contains(text, " ") { // a form
		in.readText(peel(strings.ReplaceAll(text, "+", " ")))
	}
}

// readText reads a body that is no JSON as one piece, since its quotes may not pair up.
func (in *inspection) readText(text string) {
	found := in.kinds(text)
	if in.patterns != nil { // A pattern may be anchored to the ends of a value.
		for piece := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '"' || r == '\'' }) {
			found = in.patterns.appendKinds(found, peel(piece))
		}
	}
	in.noteNew(found, "the body")
}

// A level is where the reading is within one object or array.
type level struct {
	name    string // of the current member, or "" if it must not be shown
	index   int    // of the current item
	isArray bool
}

// readJSON reads each name, string and number of valid JSON, repeated fields too.
func (in *inspection) readJSON(text string) {
	var levels [8]level // Achromat allows no more, and a message needs no more.
	depth := 0
	for start, end := rawjson.Next(text, 0); start < end; start, end = rawjson.Next(text, end) {
		var found []Kind
		isName, isTracked := false, 0 < depth && depth <= len(levels)
		switch token := text[start:end]; token[0] {
		case '{', '[':
			if depth < len(levels) {
				levels[depth] = level{isArray: token[0] == '['}
			}
			depth++
		case '}', ']':
			depth--
		case ',':
			if isTracked {
				levels[depth-1].index++
			}
		case ':', 't', 'f', 'n':
		case '"':
			piece := rawjson.Unquote(token)
			found, isName = in.kinds(piece), rawjson.IsName(text, end)
			if found != nil {
				piece = ""
			}
			if isName && isTracked {
				levels[depth-1].name = piece
			}
		default:
			if len(token) < shortestMatch && in.patterns == nil {
				continue
			}
			found = in.appendKinds(nil, token)
			if whole := wholeNumber(token); whole != "" {
				found = in.appendKinds(found, whole)
			}
		}
		if found != nil {
			in.noteInJSON(found, levels[:min(depth, len(levels))], isName)
		}
	}
}

// wholeNumber returns the digits that Achromat would store for a long integer
// written with a fraction or an exponent, such as 4.111111111111111e15, or else "".
func wholeNumber(token string) string {
	const shortest, longest = 13, 19 // as of a card
	if len(token) < shortest {
		return ""
	}
	end := skip(token, 0, func(c byte) bool { return !isLetter(c) })
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(token[:end], "-"), ".")
	shift := 0
	if end < len(token) {
		shift, _ = strconv.Atoi(token[end+1:])
	} else if fraction == "" || strings.Trim(fraction, "0") != "" {
		return ""
	}
	digits := strings.TrimLeft(whole+fraction, "0")
	length := len(digits) - len(fraction) + shift
	if digits = strings.TrimRight(digits, "0"); length < max(shortest, len(digits)) || length > longest {
		return ""
	}
	return digits + strings.Repeat("0", length-len(digits))
}
