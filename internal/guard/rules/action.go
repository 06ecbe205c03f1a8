package rules

import "slices"

// An Action is what a rule does with a call that it fits.
type Action string

// The actions, from the laxest to the strictest.
const (
	Run     Action = "run"     // lets the call run, and sends nothing
	Observe Action = "observe" // asks Achromat, records the verdict and stops nothing
	Check   Action = "check"   // asks Achromat
	Ask     Action = "ask"     // leaves it to the person at the host
	Block   Action = "block"   // stops the call, and sends nothing
)

// strictness orders the actions. It is -1 for what is none.
func (a Action) strictness() int { return slices.Index([]Action{Run, Observe, Check, Ask, Block}, a) }

// isLax reports whether the action stops nothing. A rule with such an action fits only with certainty.
func (a Action) isLax() bool { return a == Run || a == Observe }

// Sends reports whether the action asks Achromat.
func (a Action) Sends() bool { return a == Check || a == Observe }
