package chain

import "time"

// A KeyState is one word for a key's standing.
type KeyState string

// The states, as they appear in the status and the metrics.
const (
	Absent      KeyState = "absent"      // There is no key, and none has been needed.
	Unconfirmed KeyState = "unconfirmed" // The service has not said either way.
	Confirmed   KeyState = "confirmed"   // The service accepts the key.
	Registering KeyState = "registering" // The service has no key of ours, and we are seeing to it.
	Limited     KeyState = "limited"     // The network's allowance of new keys is spent.
	Revoked     KeyState = "revoked"     // The service refuses the key. Only an operator replaces it.
)

// KeyStates returns every KeyState.
func KeyStates() []KeyState {
	return []KeyState{Absent, Unconfirmed, Confirmed, Registering, Limited, Revoked}
}

// A KeyStatus is a KeyState and, if all is not well, why and until when.
type KeyStatus struct {
	State   KeyState  `json:"state"`
	Cause   string    `json:"cause,omitempty"`
	RetryAt time.Time `json:"retry_at,omitzero"`
	// Fault is Cause in its parts. Set the two with [KeyStatus.Because].
	Fault Fault `json:"-"`
}

// Because returns the status with err as its cause, or with none if err is nil.
func (s KeyStatus) Because(err error) KeyStatus {
	if s.Cause, s.Fault = "", (Fault{}); err != nil {
		s.Cause, s.Fault = err.Error(), FaultOf(err)
	}
	return s
}

// A KeyReport is what is known of a service's key, as /status shows it.
type KeyReport struct {
	KeyStatus

	// PublicKey and ClockOffsetSeconds are set by a service that signs.
	PublicKey          string   `json:"public_key,omitempty"`
	ClockOffsetSeconds *float64 `json:"clock_offset_seconds,omitempty"`

	// Next is a new key that has yet to be confirmed.
	Next *KeyReport `json:"next,omitempty"`

	// Ready says that the key gives no reason to keep traffic away.
	Ready bool `json:"-"`
}
