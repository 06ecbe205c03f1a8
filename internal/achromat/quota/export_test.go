package quota

// Tallies returns how many tallies are kept.
func (s *Step) Tallies() int { return len(s.ledger.tallies) }

// KnownRecalls returns what client has spent as far as this replica knows, without asking the store.
func (s *Step) KnownRecalls(client string) int {
	spent, _ := s.current()[0].read()
	return spent[client]
}
