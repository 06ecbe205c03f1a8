package fleet

// shares divides one hourly quota among the clients. Half of it is reserved for
// them in equal parts, and the rest goes to whoever comes first.
type shares struct {
	limit   int
	clients *Clients
}

// part is what is reserved for each client.
func (s shares) part() int { return s.limit / 2 / max(len(s.clients.names), 1) }

// ceiling is the most that one client can get.
func (s shares) ceiling() int {
	if len(s.clients.names) == 1 {
		return s.limit
	}
	return s.part() + s.limit/2
}

// A room says for how long a client's request fits its share: until that client
// has made own more requests, or the whole fleet has made all more.
type room struct{ own, all int }

func (r room) fits() bool { return r.own > 0 && r.all > 0 }

// room is the share rule, for every store. A client that has left the file has
// no part, but what it spent stays spent.
func (s shares) room(spent usage, client string) room {
	part, left := s.part(), s.limit-spent.total()
	if spent[client] < part && s.clients.has(client) {
		return room{own: part - spent[client], all: left}
	}
	for _, name := range s.clients.names {
		left -= max(part-spent[name], 0)
	}
	return room{own: s.ceiling() - spent[client], all: left}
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
