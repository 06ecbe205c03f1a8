package quota

// Tallies returns how many tallies are kept.
func (s *Step) Tallies() int { return len(s.ledger.tallies) }

// KnownRecalls returns what client has spent as far as this replica knows, without asking the store.
func (s *Step) KnownRecalls(client string) int {
	t := s.current()[0]
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.usage.spent[client]
}

// KnownReplicas returns among how many this replica would divide what is left.
func (s *Step) KnownReplicas() int { return s.fleet.size() }
