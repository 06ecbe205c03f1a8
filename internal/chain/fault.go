package chain

import "errors"

// A Fault is why something does not work, for an operator. It is classified where it happens,
// so that no code has to read its words.
type Fault struct {
	Kind   FaultKind
	Cause  string
	Advice string // the way out, if one is known
}

// A FaultKind is what the status makes of a [Fault].
type FaultKind int

// The kinds. Those from NoConnection on are the ways in which a host cannot be reached.
const (
	OtherFault FaultKind = iota
	CannotSign
	NoConnection
	NoProxy
	UntrustedCertificate
	UnknownName
	ConnectionRefused
)

func (f Fault) Error() string {
	if f.Advice == "" {
		return f.Cause
	}
	return f.Cause + "; " + f.Advice
}

// FaultOf returns the Fault in err's chain, or else one that has err's text as its cause.
func FaultOf(err error) Fault {
	if e, ok := errors.AsType[*Error](err); ok && e.Fault.Cause != "" {
		return e.Fault
	}
	if f, ok := errors.AsType[Fault](err); ok {
		return f
	}
	return Fault{Cause: err.Error()}
}
