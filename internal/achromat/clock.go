package achromat

import (
	"net/http"
	"sync/atomic"
	"time"

	"sidesign/internal/chain"
)

// clockSlack is how far two readings may differ and still be the same time,
// given that Date has whole seconds and takes a moment to arrive.
const clockSlack = 2 * time.Second

// A clock tells the service's time, from this machine's and a learned offset.
//
// There are two offsets. One reply is enough to change the one that signs, since
// a wrong signature costs only a resend. The other decides which hour's quota is
// spent, so it follows only when a second reply bears the first out.
type clock struct {
	raw   func() time.Time
	after func(time.Duration) <-chan time.Time

	signing, agreed atomic.Int64 // each a time.Duration
}

// now returns the time that two replies have agreed on.
func (c *clock) now() time.Time { return c.raw().Add(time.Duration(c.agreed.Load())) }

// skew returns the offset to sign with.
func (c *clock) skew() time.Duration { return time.Duration(c.signing.Load()) }

// learn reads the Date of the reply to a request that was signed with the given
// offset, and returns the offset that this reply calls for. It measures against
// the raw clock, so that the offset goes away when the machine's clock is put right.
func (c *clock) learn(reply *chain.Reply, signedWith time.Duration) time.Duration {
	// Any other reply may come from a gateway, whose clock is not the service's.
	refusal := refusalIn(reply)
	accepted := reply.StatusCode/100 == 2 || refusal == codeUnknown || refusal == codeInactive
	if !accepted && refusal != codeExpired {
		return signedWith
	}
	date, err := http.ParseTime(reply.Header.Get("Date"))
	if err != nil || date.Unix() < 1e9 || date.Unix() >= 1e10 { // A timestamp has ten digits.
		return signedWith
	}

	measured := date.Add(time.Second / 2).Sub(c.raw()).Round(time.Second)
	if (measured - signedWith).Abs() <= clockSlack {
		if accepted {
			c.agreed.Store(int64(signedWith))
			c.signing.Store(int64(signedWith))
		}
		return signedWith
	}
	if measured.Abs() <= clockSlack {
		measured = 0
	}
	c.signing.Store(int64(measured))
	return measured
}
