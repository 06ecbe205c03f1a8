package mask

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"sidesign/internal/screen"
)

func TestASignerMakesOfAWithheldCallWhatItWouldOfTheWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	keys := []string{"memo", "query", "cmd", "args", "job"}
	var object func(depth int) string
	value := func(depth int) string {
		switch kind := random.IntN(4); {
		case depth > 0 && kind == 0:
			return object(depth - 1)
		case depth > 0 && kind == 1:
			return "[ " + object(depth-1) + ", 1 ]"
		}
		return pick(`"ls -l"`, `"DROP TABLE a"`, `["select 1"]`, "5", "null", `"é\n"`)
	}
	object = func(depth int) string {
		var members []string
		for _, i := range random.Perm(len(keys))[:1+random.IntN(2)] {
			members = append(members, fmt.Sprintf("%q: %s", keys[i], value(depth)))
		}
		return "{" + strings.Join(members, ", ") + "}"
	}
	s, refused, masked := new(screen.Screen), 0, 0
	for range 2000 {
		call := Call{Tool: pick("pay", "run_sql"), Arguments: []byte(object(5)), Private: []string{"/" + pick(keys...) + pick("", "/*", "/memo")}}
		want, wantErr := Apply(s, call)
		withheld, err := Withhold(s, call)
		if err != nil {
			t.Fatal(err)
		}
		got, err := Apply(s, withheld.Call)
		if (err == nil) != (wantErr == nil) || err == nil && string(got.Arguments) != string(want.Arguments) {
			t.Fatalf("%s %s with %s is withheld as %s, which gives %s, %v; want %s, %v",
				call.Tool, call.Arguments, call.Private, withheld.Arguments, got.Arguments, err, want.Arguments, wantErr)
		}
		if err != nil {
			refused++
		} else if got.Pointers != nil {
			masked++
		}
	}
	if refused < 100 || masked < 100 {
		t.Errorf("only %d calls were refused and %d masked", refused, masked)
	}
}
