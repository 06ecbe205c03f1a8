package achromat

import (
	"net/http"
	"sync/atomic"
	"time"
)

// clockSlack is how far two readings may differ and still be the same time,
// given that Date has whole seconds and takes a moment to arrive.
const clockSlack = 2 * time.Second

// A clock tells the service's time, from this machine's and a learned offset.
type clock struct {
	raw    func() time.Time
	after  func(time.Duration) <-chan time.Time
	offset atomic.Int64           // a time.Duration
	latest atomic.Pointer[string] // the Date last learned from
}

func (c *clock) now() time.Time { return c.raw().Add(c.skew()) }

func (c *clock) skew() time.Duration { return time.Duration(c.offset.Load()) }

// learn measures resp's Date against the raw clock, never the corrected one, so
// that the offset goes away again when the machine's clock is put right. It
// reports whether the offset changed.
func (c *clock) learn(resp *http.Response) bool {
	text := resp.Header.Get("Date")
	if latest := c.latest.Load(); latest != nil && *latest == text && resp.StatusCode == http.StatusOK {
		return false // Under load, most replies repeat the second.
	}
	c.latest.Store(new(text))
	date, err := http.ParseTime(text)
	if err != nil || date.Unix() < 1e9 || date.Unix() >= 1e10 { // A timestamp has ten digits.
		return false
	}
	measured := date.Add(time.Second / 2).Sub(c.raw()).Round(time.Second)
	if (measured - c.skew()).Abs() <= clockSlack {
		return false
	}
	if measured.Abs() <= clockSlack {
		measured = 0
	}
	c.offset.Store(int64(measured))
	return true
}
