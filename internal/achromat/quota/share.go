package quota

import (
	"slices"
	"time"

	"sidesign/internal/clients"
	"sidesign/internal/service"
)

// shares divides one hourly quota among the clients. Half of it is reserved for
// them in equal parts, and the rest goes to whoever comes first.
type shares struct {
	limit   int
	clients []string
}

// shares returns how route's quota is divided now.
func (s *Step) shares(route service.Kind) shares {
	divided := shares{limit: s.opts.RecallLimit}
	if route == service.Calibrate {
		divided.limit = s.opts.CalibrateLimit
	}
	if s.opts.Clients != nil {
		divided.clients = s.opts.Clients.File().Names()
	}
	return divided
}

// reserved is the part that each client is sure of.
func (s shares) reserved() int { return s.limit / 2 / max(len(s.clients), 1) }

// ceiling is the most that one client can get.
func (s shares) ceiling() int {
	if len(s.clients) == 1 {
		return s.limit
	}
	return s.reserved() + s.limit/2
}

// headroom is how many more requests can be made before a client's share must be
// worked out again: own by that client, and all by every client together.
type headroom struct{ own, all int }

// fits reports whether the client may make one more request.
func (h headroom) fits() bool { return h.own > 0 && h.all > 0 }

// headroom applies the rule of shares. A client that has left the file has nothing
// reserved, but what it spent stays spent.
func (s shares) headroom(spent usage, client string) headroom {
	reserved, left := s.reserved(), s.limit-spent.total()
	if spent[client] < reserved && slices.Contains(s.clients, client) {
		return headroom{own: reserved - spent[client], all: left}
	}
	for _, name := range s.clients {
		left -= max(reserved-spent[name], 0)
	}
	return headroom{own: s.ceiling() - spent[client], all: left}
}

// usage is what each client has spent of one quota.
type usage map[string]int

func (u usage) total() int {
	total := 0
	for _, spent := range u {
		total += spent
	}
	return total
}

// Shares returns each client's share of an unspent hourly quota, in order of name.
func Shares(file *clients.File, _ service.Kind, limit int) []ClientStatus {
	return new(tally).status(shares{limit: limit, clients: file.Names()}, time.Time{}).Clients
}
