package rules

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

// CodingAgent is the name of the rules that ship in the program.
const CodingAgent = "builtin:coding-agent"
