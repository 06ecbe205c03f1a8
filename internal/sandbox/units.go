package sandbox

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	freeUnits  = 7
	allUnits   = 13
	maxMatches = 4
)

type unit struct{ title, tags, body string }

func unitID(n int) string { return fmt.Sprintf("%02d", n) }

// unitAt returns a unit written for the sandbox; none is the service's. No key
// here can read a paid unit, so those have no body.
func unitAt(n int) unit {
	if n >= freeUnits {
		return unit{title: "Paid unit " + unitID(n)}
	}
	return [freeUnits]unit{
		{"Name the goal", "goal start unclear", "Write down what done looks like before the first tool call."},
		{"Read the error", "error failure debugging", "The message usually names the cause. Read all of it — then act."},
		{"Notice a loop", "loop stuck retry repeating", "The same call gives the same answer. Change something, or stop."},
		{"Change one thing", "debugging experiment confused", "Two changes at once hide which of them mattered."},
		{
			"Ask for evidence", "evidence blocked approval",
			"A placeholder stands for a fact that somebody must supply. Never make it up.",
		},
		{"Spend with care", "quota budget limit", "Look up what is free before you call what is counted."},
		{"Say what is left", "finish report handover", "End with what you did, what you saw and what remains."},
	}[n]
}

func (u unit) text() string { return "# " + u.title + "\n\n" + u.body + "\n" }

// A brief describes a unit without giving it away.
type brief struct {
	UnitID          string   `json:"unit_id"`
	Title           string   `json:"title"`
	Tier            string   `json:"tier"`
	Chars           int      `json:"chars"`
	AgentApplicable bool     `json:"agent_applicable"`
	Objective       *string  `json:"operational_objective"`
	Brief           string   `json:"brief"`
	Tags            []string `json:"situation_tags"`
	MatchedOn       []string `json:"matched_on,omitzero"`
}

type indexReply struct {
	Units []brief `json:"units"`
}

func index() indexReply {
	briefs := make([]brief, allUnits)
	for n := range briefs {
		u := unitAt(n)
		b := brief{
			UnitID: unitID(n),
			Title:  u.title,
			Tier:   "paid",
			Chars:  utf8.RuneCountInString(u.text()),
			Brief:  "A sandbox unit: " + u.title + ".",
			Tags:   strings.Fields(u.tags),
		}
		if n < freeUnits {
			b.Tier, b.AgentApplicable, b.Objective = "free", true, &u.title
		}
		briefs[n] = b
	}
	return indexReply{briefs}
}

type findReply struct {
	Matches   []brief `json:"matches"`
	EchoChars int     `json:"situation_echo_chars"`
}

// find ranks the units by how many of their tags the situation mentions.
func find(situation string) reply {
	if strings.TrimSpace(situation) == "" {
		return fail(http.StatusBadRequest, "INVALID_FIELD", "situation must be a string that is not empty", "situation").reply()
	}
	asked, matches := words(situation), []brief{}
	for _, b := range index().Units {
		if b.MatchedOn = overlap(b.Tags, asked); len(b.MatchedOn) > 0 {
			matches = append(matches, b)
		}
	}
	slices.SortStableFunc(matches, func(a, b brief) int { return len(b.MatchedOn) - len(a.MatchedOn) })
	return ok(findReply{matches[:min(len(matches), maxMatches)], utf8.RuneCountInString(situation)})
}
