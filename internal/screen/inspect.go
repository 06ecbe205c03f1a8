package screen

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"sidesign/internal/chain"
	"sidesign/internal/net/target"
	"sidesign/internal/text/textfile"
)

const (
	// maxInflated is the services' limit for a body, so no more could be of use to them.
	maxInflated = 64 << 10

	// maxAlike is how many sightings of a kind are noted. No refusal or header has room for more.
	maxAlike = 128

	gzipMagic     = "\x1f\x8b"
	byteOrderMark = "\uFEFF"
)

// A sighting is one kind of data at one place in a request. It holds none of that data.
type sighting struct {
	kind  Kind
	field string // the top-level field or the parameter, if there is one and its name may be shown
	where string // in words, unless it is in JSON
	// The rest is for JSON.
	place *place
	isKey bool
}

func (s sighting) String() string {
	switch {
	case s.where != "":
		return s.where
	case s.isKey:
		return "a key of " + s.place.String()
	}
	return s.place.String()
}

// isInArguments reports whether it is in a value of a call's arguments.
func (s sighting) isInArguments() bool { return s.field == "arguments" && s.place != nil && !s.isKey }

// An inspection gathers what is found in one request.
type inspection struct {
	*Screen
	// fields, unless it is nil, are the only fields and parameters that count.
	fields    []string
	sightings []sighting
}

// inspect reads all of a request that an agent fills with data. Its error is the refusal of a body that cannot be read.
func (s *Screen) inspect(req *chain.Request, fields []string) ([]sighting, *chain.Error) {
	in := inspection{Screen: s, fields: fields}
	if !req.HasCall() && fields == nil {
		in.note(s.Find(target.Path(req.URL)), "", "the URL's path")
	}
	if req.URL.RawQuery != "" {
		in.readQuery(req.URL.RawQuery)
	}
	if len(req.Body) == 0 {
		return in.sightings, nil
	}
	for _, coding := range req.Header["Content-Encoding"] {
		if !slices.Contains([]string{"", "identity", "gzip", "x-gzip"}, strings.ToLower(coding)) {
			return nil, invalid("the screen reads no Content-Encoding but gzip, so nothing was sent", "send the body uncompressed")
		}
	}
	if bytes.HasPrefix(req.Body, []byte(gzipMagic)) {
		inflated := inflate(req.Body)
		if len(inflated) > maxInflated || bytes.HasPrefix(inflated, []byte(gzipMagic)) {
			return nil, invalid("the body inflates to over 64 KiB or is compressed twice, so the screen cannot read it "+
				"and nothing was sent", "send it uncompressed")
		}
		in.readBody(inflated, false)
	}
	in.readBody(req.Body, req.HasCall() && req.Fields() != nil) // Even gzip has room for plain text.
	return in.sightings, nil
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

// note is for text that may have been read before in another form, so it notes each kind once.
func (in *inspection) note(found []Finding, field, where string) {
	for _, f := range found {
		if !slices.ContainsFunc(in.sightings, func(s sighting) bool { return s.kind == f.Kind }) {
			in.sightings = append(in.sightings, sighting{kind: f.Kind, field: field, where: where})
		}
	}
}

func (in *inspection) readQuery(query string) {
	for pair := range strings.SplitSeq(strings.ReplaceAll(query, "+", " "), "&") {
		name, value, _ := strings.Cut(pair, "=")
		name = unescapeAll(name, nil)
		if in.fields != nil && !slices.Contains(in.fields, name) {
			continue
		}
		inName, field := in.Find(name), ""
		if in.note(inName, "", "the query"); inName == nil {
			field = plainName(name, "")
		}
		in.note(in.findNamed(name, value), field, "the query")
	}
	if in.fields == nil {
		in.note(in.Find(query), "", "the query") // A match may hold a bare +, & or =.
	}
}

func (in *inspection) readBody(body []byte, isJSON bool) {
	text := strings.TrimPrefix(string(body), byteOrderMark)
	if isJSON || json.Valid(bytes.TrimPrefix(body, []byte(byteOrderMark))) {
		in.readJSON(text)
		return
	}
	in.readText(strings.ReplaceAll(text, "\x00", "")) // UTF-16 may come with no mark.
	if decoded := textfile.Text(body); decoded != text {
		in.readText(decoded)
	} else if strings.Contains(text, "+") && !strings.Contains(text, " ") { // a form
		in.readText(strings.ReplaceAll(text, "+", " "))
	}
}

// readText reads a body that is no JSON as one piece, since its quotes may not pair up.
func (in *inspection) readText(text string) {
	found := in.Find(text)
	if patterns := in.patterns.Load(); patterns != nil { // A pattern may be anchored to the ends of a value.
		for piece := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '"' || r == '\'' }) {
			found = patterns.appendFindings(found, unescapeAll(piece, nil))
		}
	}
	in.note(found, "", "the body")
}

func (in *inspection) readJSON(document string) {
	type class struct { // A mode treats all sightings of a class alike.
		kind          Kind
		isInArguments bool
	}
	noted := map[class]int{}
	in.walk(document, func(v Value) {
		if !in.counts(v.place) {
			return
		}
		for i, f := range v.Findings {
			s := sighting{kind: f.Kind, field: v.place.field(), place: v.place, isKey: v.IsKey}
			if c := (class{s.kind, s.isInArguments()}); noted[c] < maxAlike && (i == 0 || f.Kind != v.Findings[i-1].Kind) {
				noted[c]++
				in.sightings = append(in.sightings, s)
			}
		}
	})
}

// counts reports whether a place is within one of the fields, at any depth.
func (in *inspection) counts(at *place) bool {
	for ; at != nil; at = at.parent {
		if slices.ContainsFunc(in.fields, func(field string) bool { return strings.EqualFold(field, at.name) }) {
			return true
		}
	}
	return in.fields == nil
}
