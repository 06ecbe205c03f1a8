package sandbox

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
)

// control answers the routes by which a test steers the sandbox. They take no signature.
func (s *Server) control(r *request) reply {
	switch r.route() {
	case "POST /sandbox/reset":
		s.script.reset()
		s.achromat.reset()
		s.aigent.reset()
		return done()
	case "POST /sandbox/lessons":
		return s.achromat.addLesson(r)
	case "POST /sandbox/rules":
		return s.achromat.addRule(r)
	case "POST /sandbox/faults":
		return s.script.addFault(r)
	case "GET /sandbox/calls":
		return ok(callsReply{s.script.history()})
	case "GET /sandbox/receipt-key":
		return ok(s.achromat.notary.describe())
	}
	return refuse(http.StatusNotFound, "",
		"under /sandbox/ there are POST reset, lessons, rules and faults, and GET calls and receipt-key")
}

type controlReply struct {
	Success  bool   `json:"success"`
	LessonID string `json:"lesson_id,omitzero"`
}

func done() reply { return ok(controlReply{Success: true}) }

// A controlForm reads the body of a control route. Unlike Achromat's refusals,
// its own name a field that does not belong, and say it all in the error's text.
type controlForm struct {
	form
	tooLarge bool
}

func readControl(r *request) *controlForm {
	return &controlForm{form{body: parseRecord(r.body)}, len(r.body) > maxBody}
}

// scope returns the domain and the tool.
func (f *controlForm) scope() (domain, tool string) {
	known := must(func(s string) bool { return domainBundle(resolveAlias(s)) != "" }, knownDomains)
	return resolveAlias(f.text("domain", known)), f.text("tool", checkTool)
}

// whole returns an optional whole number, or usual if it is absent.
func (f *controlForm) whole(name string, usual, least, most int) int {
	if !f.optional(name) {
		return usual
	}
	n, isNumber := f.field(name).(float64)
	if !isNumber || n != math.Trunc(n) || n < float64(least) || n > float64(most) {
		f.report(name, problems{fmt.Sprintf("must be a whole number from %d to %d", least, most)})
	}
	return int(n)
}

// refusal returns the 400 for a bad body, and whether the body is bad.
func (f *controlForm) refusal() (reply, bool) {
	switch {
	case f.tooLarge:
		return badControl(detail{"", "the body may have at most 65536 bytes"}), true
	case f.body == nil:
		return badControl(detail{"", "the body must be a JSON object with the fields " + strings.Join(f.allowed, ", ")}), true
	}
	for _, name := range f.body.names {
		if !slices.Contains(f.allowed, name) {
			f.report(name, problems{"is not one of the fields " + strings.Join(f.allowed, ", ")})
		}
	}
	return badControl(f.details[:min(len(f.details), maxDetails)]...), f.details != nil
}

func badControl(details ...detail) reply {
	sentences := make([]string, len(details))
	for i, d := range details {
		sentences[i] = strings.TrimPrefix(d.Path+": "+d.Message, ": ")
	}
	return refuse(http.StatusBadRequest, "INVALID_REQUEST", strings.Join(sentences, "; "), details...)
}

func checkDirective(s string) (p problems) {
	p.require(strings.TrimSpace(s) != "" && characters(s) <= 2000, "must have 1 to 2000 characters")
	return p
}
