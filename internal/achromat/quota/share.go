package quota

import (
	"math/bits"
	"slices"

	"sidesign/internal/achromat"
	"sidesign/internal/chain"
	"sidesign/internal/fleet/clients"
)

// A share is what one client is sure of, and the most that it can get.
type share struct{ reserved, most int }

// A division is how one clients file divides one hourly quota. Half of the quota
// is reserved for the clients by weight, and the rest goes to whoever comes first.
// It never changes.
type division struct {
	file   *clients.File // nil if there is none
	limit  int
	names  []string
	shares map[string]share
}

func divide(file *clients.File, route chain.Kind, limit int) *division {
	d := &division{file: file, limit: limit, shares: map[string]share{}}
	if file == nil {
		return d
	}
	permission := achromat.MayRecall
	if route == achromat.Calibrate {
		permission = achromat.MayCalibrate
	}
	d.names = file.Names()
	allowed := slices.DeleteFunc(file.Names(), func(name string) bool { return !file.Rules(name).Allows(permission) })
	weights := 0
	for _, name := range allowed {
		weights += max(file.Rules(name).Weight, 1)
	}
	for _, name := range allowed {
		rules := file.Rules(name)
		s := share{reserved: fraction(limit, max(rules.Weight, 1), 2*weights), most: limit}
		if len(allowed) > 1 {
			s.most = max(s.reserved+limit/2, 1)
		}
		if rules.MaxPercent > 0 {
			s.most = min(s.most, max(fraction(limit, rules.MaxPercent, 100), 1))
			s.reserved = min(s.reserved, s.most)
		}
		d.shares[name] = s
	}
	return d
}

// fraction returns n × part ÷ whole, rounded down, however large n is. Part must not exceed whole.
func fraction(n, part, whole int) int {
	high, low := bits.Mul64(uint64(n), uint64(part))
	quotient, _ := bits.Div64(high, low, uint64(whole))
	return int(quotient)
}

// division returns how route's quota is divided now. That is worked out once for each clients file.
func (s *Step) division(route chain.Kind) *division {
	latest, limit := &s.recalls, s.opts.RecallLimit
	if route == achromat.Calibrate {
		latest, limit = &s.calibrations, s.opts.CalibrateLimit
	}
	var file *clients.File
	if s.opts.Clients != nil {
		file = s.opts.Clients.File()
	}
	d := latest.Load()
	if d == nil || d.file != file {
		d = divide(file, route, limit)
		latest.Store(d)
	}
	return d
}

// Shares returns each client's share of an unspent hourly quota, in order of name.
// A client that may not use the route has a Limit of zero.
func Shares(file *clients.File, route chain.Kind, limit int) []ClientStatus {
	u := newUsage()
	u.use(divide(file, route, limit))
	return u.clients()
}

// usage is what the clients have spent of one quota. It keeps running totals, so
// that a request costs the same however many clients there are.
type usage struct {
	*division
	spent map[string]int
	total int
	held  int // what is left of all the reserved parts
}

func newUsage() usage { return usage{division: new(division), spent: map[string]int{}} }

// use puts d in force. A client that has left the file has no share, but what it spent stays spent.
func (u *usage) use(d *division) {
	if u.division == d {
		return
	}
	u.division, u.held = d, 0
	for name := range d.shares {
		u.held += u.heldFor(name)
	}
}

func (u *usage) heldFor(client string) int { return max(u.shares[client].reserved-u.spent[client], 0) }

func (u *usage) add(client string, n int) {
	u.held -= u.heldFor(client)
	u.spent[client] += n
	u.total += n
	u.held += u.heldFor(client)
}

// headroom is how many more requests can be made before a client's share must be
// worked out again: own by that client, and all by every client together.
type headroom struct{ own, all int }

// fits reports whether the client may make one more request.
func (h headroom) fits() bool { return h.own > 0 && h.all > 0 }

// headroom applies the rule of shares: a client spends its own part first, and
// then what is reserved for nobody.
func (u *usage) headroom(client string) headroom {
	left := u.limit - u.total
	if own := u.heldFor(client); own > 0 {
		return headroom{own: own, all: left}
	}
	return headroom{own: u.shares[client].most - u.spent[client], all: left - u.held}
}

// remaining returns how many requests client could make if no other made any.
func (u *usage) remaining(client string) int {
	left := u.limit - u.total
	return max(min(u.shares[client].most-u.spent[client], left, u.heldFor(client)+max(left-u.held, 0)), 0)
}
