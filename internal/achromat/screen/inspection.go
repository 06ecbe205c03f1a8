package screen

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"sidesign/internal/service"
)

// maxDetails is how many faults Achromat lists in a refusal.
const maxDetails = 10

// An inspection gathers what is found in one request. It keeps no matched text.
type inspection struct {
	finder
	isStrict, isRecall bool

	found   []Kind // each once
	refused []Kind // those of them that stop the request
	details []service.Detail
	warns   bool // of personal data that strict would refuse
}

// note takes the kinds found in one place. Path is its top-level field, if it has one.
func (in *inspection) note(kinds []Kind, path, place string) {
	for _, kind := range kinds {
		if in.refuses(kind) {
			in.explain(kind, path, place)
		}
	}
}

// noteNew is for text that may have been read before in another form.
func (in *inspection) noteNew(kinds []Kind, place string) {
	in.note(slices.DeleteFunc(kinds, func(kind Kind) bool { return slices.Contains(in.found, kind) }), "", place)
}

func (in *inspection) noteInJSON(kinds []Kind, levels []level, isName bool) {
	path := ""
	if len(levels) > 0 && isPlain(levels[0].name) {
		path = levels[0].name
	}
	for _, kind := range kinds {
		switch {
		case kind.isPersonal() && in.isRecall && path == "arguments" && !isName:
			// Achromat neither uses nor keeps a recall's values, and strict blanks them.
		case in.refuses(kind) && len(in.details) < maxDetails:
			in.explain(kind, path, describe(levels, isName))
		}
	}
}

// refuses counts a finding, and reports whether it stops the request.
func (in *inspection) refuses(kind Kind) bool {
	in.found = appendOnce(in.found, kind)
	if kind.isPersonal() && !in.isStrict {
		in.warns = true
		return false
	}
	in.refused = appendOnce(in.refused, kind)
	return true
}

func (in *inspection) explain(kind Kind, path, place string) {
	if len(in.details) < maxDetails {
		message := fmt.Sprintf("found %s in %s; send %s in its place", kind, place, kind.placeholder())
		in.details = append(in.details, service.Detail{Path: path, Message: message})
	}
}

// refusal names no field outside its details, because its message is logged.
func (in *inspection) refusal() *service.Error {
	names := make([]string, len(in.refused))
	for i, kind := range in.refused {
		names[i] = string(kind)
	}
	return &service.Error{
		Status: http.StatusBadRequest, Code: "INVALID_REQUEST", Details: in.details,
		Message: fmt.Sprintf("sidesign's screen found %s in the request, so nothing was sent; send a placeholder such as %s in its place",
			strings.Join(names, ", "), in.refused[0].placeholder()),
	}
}

// invalid refuses a request that the screen cannot do its work on.
func invalid(message string) *service.Error {
	return &service.Error{Status: http.StatusBadRequest, Code: "INVALID_REQUEST", Message: message, Details: []service.Detail{{Message: message}}}
}

func (k Kind) placeholder() string {
	if k.isPersonal() {
		return "[PLACEHOLDER_PERSONAL_DATA]"
	}
	return "[PLACEHOLDER_CREDENTIAL]"
}

// describe writes a place as arguments.items[2].note, with * for a name that it may not show.
func describe(levels []level, isName bool) string {
	var place strings.Builder
	if isName {
		place.WriteString("a key of ")
		levels = levels[:len(levels)-1]
	}
	if len(levels) == 0 || levels[0].isArray {
		place.WriteString("the body")
	}
	for i, l := range levels {
		if i > 0 && !l.isArray {
			place.WriteByte('.')
		}
		switch {
		case l.isArray:
			fmt.Fprintf(&place, "[%d]", l.index)
		case isPlain(l.name):
			place.WriteString(l.name)
		default:
			place.WriteByte('*')
		}
	}
	return place.String()
}

// isPlain reports whether a name is short and simple enough to put in a message.
func isPlain(name string) bool {
	return name != "" && len(name) <= 64 && skip(name, 0, isBase64URL) == len(name)
}
