// Package doctor finds out why sidesign does not work on a machine, and says
// so in words that lead to the cure.
package doctor

import (
	"fmt"
	"slices"
	"strings"
)

// A Result is how a check came out.
type Result string

// The results. Only Fail stops sidesign from working.
const (
	OK   Result = "ok"
	Warn Result = "warn"
	Fail Result = "fail"
)

// An Observation is the outcome of one check. Its Detail has no secret in it, and
// unless the result is OK it gives the cause and the way out.
type Observation struct {
	Subject string `json:"subject"` // such as "Achromat"
	Check   string `json:"check"`   // such as "TLS"
	Result  Result `json:"result"`
	Detail  string `json:"detail"`
}

// A Report gathers the findings on one subject.
type Report struct {
	Subject  string
	Findings []Observation
}

// Add adds a finding.
func (r *Report) Add(check string, result Result, format string, args ...any) {
	r.Findings = append(r.Findings, Observation{r.Subject, check, result, fmt.Sprintf(format, args...)})
}

// Expect adds a failure for each line of err, or else a success with the given
// detail. It reports whether err is nil.
func (r *Report) Expect(check string, err error, detail string) bool {
	if err == nil {
		r.Add(check, OK, "%s", detail)
		return true
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		r.Add(check, Fail, "%s", line)
	}
	return false
}

// Passed reports whether none of the findings is a failure.
func Passed(findings []Observation) bool {
	return !slices.ContainsFunc(findings, func(f Observation) bool { return f.Result == Fail })
}
