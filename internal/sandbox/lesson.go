package sandbox

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// A reviewStatus says who can recall a lesson.
type reviewStatus string

const (
	approved    reviewStatus = "approved"    // everybody
	pending     reviewStatus = "pending"     // its author
	quarantined reviewStatus = "quarantined" // nobody
)

// A lesson is a block and its fix.
type lesson struct {
	blueprint
	task     task
	violated violation
	proof    proof
	status   reviewStatus
	author   *agent // nil if it is built in, or a test's
	updated  time.Time
}

// A blueprint is the part of a lesson that every route shows.
type blueprint struct {
	ID                 string          `json:"lesson_id"`
	Domain             string          `json:"domain"`
	Tool               string          `json:"tool"`
	SteeringDirective  string          `json:"steering_directive"`
	StatutoryAnchor    string          `json:"statutory_anchor"`
	CompliantArguments json.RawMessage `json:"compliant_arguments"`
	ChangedPaths       []string        `json:"changed_paths"`
}

// A proof is the part that only a signed recall gets. It is opaque to clients.
type proof struct {
	BlockReceipt receiptReference `json:"block_receipt"`
	AllowReceipt receiptReference `json:"allow_receipt"`
	Attestation  string           `json:"pair_attestation"`
	KeyID        string           `json:"attestation_kid"`
}

type receiptReference struct {
	ID        string `json:"id"`
	Signature string `json:"signature"`
}

// lessonsFor returns the lessons of exactly this task, oldest first.
func (a *achromat) lessonsFor(t task) []*lesson {
	lessons, found := a.lessons.get(t)
	if !found && t == a.builtIn.task {
		return []*lesson{a.builtIn}
	}
	return lessons
}

// isKept reports whether no later lesson has replaced l.
func (a *achromat) isKept(l *lesson) bool { return slices.Contains(a.lessonsFor(l.task), l) }

// newLesson returns a pending lesson.
func (a *achromat) newLesson(block, fix evaluation, now time.Time) *lesson {
	l := &lesson{
		blueprint: blueprint{
			ID:                 newUUID(),
			Domain:             fix.domain,
			Tool:               fix.tool,
			SteeringDirective:  block.violation.RecoveryInstruction,
			StatutoryAnchor:    block.violation.anchor,
			CompliantArguments: json.RawMessage(stringify(fix.arguments)),
			ChangedPaths:       []string{},
		},
		proof: proof{
			BlockReceipt: receiptReference{block.receipt.ID, block.receipt.Signature},
			AllowReceipt: receiptReference{fix.receipt.ID, fix.receipt.Signature},
			Attestation:  a.notary.sign("sandbox-pair\n" + block.receipt.ID + "\n" + fix.receipt.ID),
			KeyID:        a.notary.id,
		},
		task:     fix.task,
		violated: *block.violation,
		status:   pending,
		updated:  now,
	}
	for _, c := range changes("", block.arguments, fix.arguments) {
		l.ChangedPaths = append(l.ChangedPaths, c.path)
	}
	return l
}

// A change is a place where a fix differs from its block.
type change struct {
	path  string // a JSON Pointer
	after any    // nil if the key is gone
}

// changes compares two objects in the order of their names. An array counts as one value.
func changes(path string, before, after *record) []change {
	var found []change
	for _, name := range slices.Compact(sortedNames(slices.Concat(before.names, after.names))) {
		pointer := path + "/" + strings.ReplaceAll(strings.ReplaceAll(name, "~", "~0"), "/", "~1")
		was, wasThere := before.fields[name]
		is, isThere := after.fields[name]
		wasRecord, _ := was.(*record)
		isRecord, _ := is.(*record)
		if wasRecord != nil && isRecord != nil {
			found = append(found, changes(pointer, wasRecord, isRecord)...)
		} else if wasThere != isThere || canonical(was) != canonical(is) {
			found = append(found, change{pointer, is})
		}
	}
	return found
}
