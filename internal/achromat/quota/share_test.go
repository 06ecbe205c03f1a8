package quota

import (
	"math/rand"
	"strings"
	"testing"
	"testing/quick"
)

// Whatever the limit, the number of clients and the order of their requests: each
// gets its part, none gets more than its part and half the quota, and nobody is
// refused while there is something that it could have.
func TestTheShareRuleHoldsInAnyOrder(t *testing.T) {
	t.Parallel()
	property := func(seed int64) bool {
		random := rand.New(rand.NewSource(seed))
		limit, names := 1+random.Intn(300), numbered(1+random.Intn(1<<random.Intn(7)))
		part := limit / 2 / len(names)
		most := part + limit/2
		if len(names) == 1 {
			most = limit
		}

		s, spent := shares{limit: limit, clients: names}, usage{}
		ask := func(name string) bool {
			fits := s.headroom(spent, name).fits()
			if fits {
				spent[name]++
			}
			return fits
		}
		greedy := names[:1+random.Intn(len(names))]
		for range random.Intn(2 * limit) {
			ask(greedy[random.Intn(len(greedy))])
		}
		for _, i := range random.Perm(len(names)) {
			for ask(names[i]) {
				continue
			}
		}

		for _, name := range names {
			if spent[name] < part || spent[name] > most {
				t.Logf("of %d among %d clients, one got %d, want %d to %d", limit, len(names), spent[name], part, most)
				return false
			}
		}
		return spent.total() == min(limit, most*len(names))
	}
	if err := quick.Check(property, &quick.Config{MaxCount: 500, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

// The store does not know the rule of shares, and relies on this to make a charge.
func TestARequestStillFitsUntilItsHeadroomIsUsedUp(t *testing.T) {
	t.Parallel()
	property := func(seed int64) bool {
		random := rand.New(rand.NewSource(seed))
		names := numbered(1 + random.Intn(6))
		s, spent := shares{limit: 1 + random.Intn(60), clients: names}, usage{}
		names = append(names, "removed")
		for range random.Intn(s.limit) {
			spent[names[random.Intn(len(names))]]++
		}
		for r := s.headroom(spent, names[0]); r.fits(); r.all-- {
			if !s.headroom(spent, names[0]).fits() {
				return false
			}
			other := names[random.Intn(len(names))]
			if spent[other]++; other == names[0] {
				r.own--
			}
		}
		return true
	}
	if err := quick.Check(property, &quick.Config{MaxCount: 2000, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func numbered(n int) []string {
	return strings.Split("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"[:n], "")
}
