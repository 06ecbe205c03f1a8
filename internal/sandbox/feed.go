package sandbox

import (
	"encoding/json"
	"unicode/utf8"
)

// Nobody reviews lessons here, so those that agents create stay private. One
// approved lesson is built in, to give the public routes something to show.
const sharedLessonID = "00000000-0000-4000-8000-000000000001"

func sharedTask() task {
	return task{"devsecops", "rotate_certificate", "Rotate the certificate of the staging gateway"}
}

func sharedLesson() lesson {
	t := sharedTask()
	return lesson{
		ID:                 sharedLessonID,
		ReviewStatus:       "approved",
		Domain:             t.domain,
		Tool:               t.tool,
		ViolationRule:      ruleName,
		SteeringDirective:  directive,
		CompliantArguments: json.RawMessage(`{"gateway":"staging","change_ticket":"[VERIFIED_STATE]"}`),
		ChangedPaths:       []string{"/change_ticket"},
	}
}

type feedReply struct {
	Success bool     `json:"success"`
	Lessons []lesson `json:"lessons"`
}

type feedItemReply struct {
	Success bool   `json:"success"`
	Lesson  lesson `json:"lesson"`
}

type searchReply struct {
	Success bool           `json:"success"`
	Results []searchResult `json:"results"`
}

type searchResult struct {
	Score  float64 `json:"score"`
	Lesson lesson  `json:"lesson"`
}

// search scores the shared lesson by the part of the question's words that its
// description has.
func search(r *request) reply {
	domain, question := r.parameter("domain"), normalise(r.parameter("q"))
	if !isDomain(domain) {
		return unknownDomain()
	}
	if length := utf8.RuneCountInString(question); length < 3 || length > 300 {
		return invalidRequest(detail{"q", "must be 3 to 300 characters"})
	}
	results := []searchResult{}
	t, asked := sharedTask(), words(question)
	if common := overlap(asked, words(t.description)); domain == t.domain && len(common) > 0 {
		results = append(results, searchResult{float64(len(common)) / float64(len(asked)), sharedLesson()})
	}
	return ok(searchReply{Success: true, Results: results})
}
