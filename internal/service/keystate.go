// Package keystate names what sidesign knows about a key's standing with its service.
package keystate

import "time"

// A State is one word for a key's standing.
type State string

// The states, as they appear in the status and the metrics.
const (
	Absent      State = "absent"      // There is no key, and none has been needed. AIgent Sphere only.
	Unconfirmed State = "unconfirmed" // The service has not said either way.
	Confirmed   State = "confirmed"   // The service accepts the key.
	Registering State = "registering" // The service has no key of ours, and we are seeing to it.
	Limited     State = "limited"     // The network's allowance of new keys is spent.
	Revoked     State = "revoked"     // The service refuses the key. Only an operator replaces it.
)

// All returns every State.
func All() []State { return []State{Absent, Unconfirmed, Confirmed, Registering, Limited, Revoked} }

// A Status is a State and, if all is not well, why and until when.
type Status struct {
	State   State     `json:"state"`
	Cause   string    `json:"cause,omitempty"`
	RetryAt time.Time `json:"retry_at,omitzero"`
}
