package quota

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand"
	"slices"
	"strings"
	"testing"

	"sidesign/internal/achromat"
	"sidesign/internal/fleet/clients"
)

// fileOf returns a clients file with one client for each set of options, named 000, 001 and so on.
func fileOf(t testing.TB, options ...string) *clients.File {
	var text strings.Builder
	for i, o := range options {
		fmt.Fprintf(&text, "%03d sha256:%x %s\n", i, sha256.Sum256(fmt.Append(nil, i)), o)
	}
	file, err := clients.Parse([]byte(text.String()))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestSharesFollowWeightMaxAndAllow(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		limit   int
		options []string
		want    []share
	}{
		{240, []string{"weight=6", "", ""}, []share{{90, 210}, {15, 135}, {15, 135}}},
		{240, []string{"weight=6 max=25%", "", ""}, []share{{60, 60}, {15, 135}, {15, 135}}},
		{240, []string{"weight=6 allow=calibrate", "", ""}, []share{{0, 0}, {60, 180}, {60, 180}}},
		{240, []string{"allow=aigent", "allow=recall"}, []share{{0, 0}, {120, 240}}},
		{240, []string{"max=10%"}, []share{{24, 24}}},
		{20, []string{"max=1%", ""}, []share{{1, 1}, {5, 15}}},
		{7, []string{"weight=6", ""}, []share{{3, 6}, {0, 3}}},
		{1, []string{"", ""}, []share{{0, 1}, {0, 1}}},
		{math.MaxInt, []string{"weight=6 max=100%"}, []share{{math.MaxInt / 2, math.MaxInt}}},
	} {
		var got []share
		for _, client := range Shares(fileOf(t, c.options...), achromat.Recall, c.limit) {
			got = append(got, share{client.Reserved, client.Limit})
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%d among %q: got %v, want %v", c.limit, c.options, got, c.want)
		}
	}
}

func randomUsage(t *testing.T, random *rand.Rand) *usage {
	options := make([]string, 1+random.Intn(1<<random.Intn(6)))
	for i := range options {
		options[i] = []string{"", "", "weight=6", "max=25%", "weight=3 max=5%", "allow=aigent"}[random.Intn(6)]
	}
	u := newUsage()
	u.use(divide(fileOf(t, options...), achromat.Recall, 1+random.Intn(300)))
	return &u
}

// Whatever the rules and the order of requests: each client gets its part, none gets
// more than its most, and each gets exactly what the status said that it could.
func TestTheShareRuleHoldsInAnyOrder(t *testing.T) {
	t.Parallel()
	for seed := range int64(500) {
		random := rand.New(rand.NewSource(seed))
		u := randomUsage(t, random)
		ask := func(name string) bool {
			fits := u.headroom(name).fits()
			if fits {
				u.add(name, 1)
			}
			return fits
		}
		greedy := u.names[:1+random.Intn(len(u.names))]
		for range random.Intn(2 * u.limit) {
			if name := greedy[random.Intn(len(greedy))]; ask(name) && random.Intn(5) == 0 {
				u.add(name, -1)
			}
		}
		most := 0
		for _, i := range random.Perm(len(u.names)) {
			name := u.names[i]
			promised, got := u.remaining(name), 0
			for ask(name) {
				got++
			}
			s := u.shares[name]
			if got != promised || u.spent[name] < s.reserved || u.spent[name] > s.most {
				t.Fatalf("seed %d: with the share %v a client got %d of a promised %d, and %d in all", seed, s, got, promised, u.spent[name])
			}
			most += s.most
		}
		if u.total != min(u.limit, most) {
			t.Fatalf("seed %d: %d were handed out, want %d", seed, u.total, min(u.limit, most))
		}
	}
}

// The store does not know the rule of shares, and relies on this to make a charge.
func TestARequestStillFitsUntilItsHeadroomIsUsedUp(t *testing.T) {
	t.Parallel()
	for seed := range int64(2000) {
		random := rand.New(rand.NewSource(seed))
		u := randomUsage(t, random)
		names := append(slices.Clone(u.names), "removed")
		for range random.Intn(u.limit) {
			u.add(names[random.Intn(len(names))], 1)
		}
		for h := u.headroom(names[0]); h.fits(); h.all-- {
			if !u.headroom(names[0]).fits() {
				t.Fatalf("seed %d: no room, though the headroom is %v", seed, h)
			}
			other := names[random.Intn(len(names))]
			if u.add(other, 1); other == names[0] {
				h.own--
			}
		}
	}
}
