package quota

import (
	"testing"

	"sidesign/internal/achromat"
)

func TestChargesMadeHereAndInTheStoreAtOnceAreEachCountedOnce(t *testing.T) {
	t.Parallel()
	l, c := ledger{tallies: map[window]*tally{}}, counter{kind: charged, replica: "r", client: "a"}
	d := &division{limit: 10, shares: map[string]share{"a": {most: 10}}}
	tally := l.tally("key", achromat.Recall, moment{})
	storeGrants := func(n int64) { tally.merge(nil, counts{c: n}, moment{}) }
	decideHere := func(wantSpent int) {
		t.Helper()
		if err := tally.chargeAlone(d, c, moment{}, 1); err != nil || tally.usage.total != wantSpent {
			t.Errorf("%d are spent, want %d; the error is %v", tally.usage.total, wantSpent, err)
		}
	}

	decideHere(1)
	storeGrants(1) // It has yet to hear of the first request, and this is for a second.
	tally.admit(c)
	decideHere(3)

	storeGrants(4) // The fourth has just given up waiting for this.
	decideHere(4)
}
