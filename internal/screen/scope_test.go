package screen

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sidesign/internal/text/rawjson"
)

// shuffled returns a value with the members of each object in a random order.
func shuffled(random *rand.Rand, value []byte) []byte {
	switch value[0] {
	case '[':
		return rawjson.EditItems(value, func(item []byte) []byte { return shuffled(random, item) })
	case '{':
		var members []string
		for name, member := range rawjson.Members(value) {
			members = append(members, quote(name)+":"+string(shuffled(random, member)))
		}
		random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		return []byte("{" + strings.Join(members, ",") + "}")
	}
	return value
}

func decoded(t *testing.T, document string) (value any) {
	t.Helper()
	if err := json.Unmarshal([]byte(document), &value); err != nil {
		t.Fatalf("%s: %v", document, err)
	}
	return value
}

func maskAll(document string) string { return MaskJSON(document, new(Screen).FindJSON(document)) }

func TestMembersBearOnTheirOwnObjectInAnyOrder(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 0))
	for _, marked := range []string{ // What is in «» is a secret, and nothing else is.
		`{"args":["-uroot","-p«tr0ub4dor»"],"command":"mysql"}`,
		`{"args":["-p«tr0ub4dor»"],"command":["mysql","-h","db"]}`,
		`{"args":["-p«tr0ub4dor»"],"command":"mysql","program":"sudo"}`,
		`{"args":["-p«tr0ub4dor»"],"command":"mysql ` + strings.Repeat("--quick ", 40) + `"}`,
		`{"args":[` + strings.Repeat(`"-v",`, 300) + `"--password","«tr0ub4dor»"]}`,
		`{"options":{"args":["-p«tr0ub4dor»"]},"command":"mysql"}`,
		`{"command":["psql","--password"]}`,
		`[{"command":"mysql"},{"args":["-print"]}]`,
		`{"a":{"command":"mysql"},"b":{"args":["-print"]},"args":["-print"]}`,
		`{"command":"mysql","then":{"command":"find","args":["-print"]},"args":["-p«tr0ub4dor»"]}`,
		`{"value":"«abc»","name":"DB_PASSWORD"}`,
		`{"value":"«abc»","name":"DB_PASSWORD","key":"first","path":"/tmp/a"}`,
		`{"password":{"value":"«abc»","name":"main"}}`,
		`{"name":"DB_PASSWORD","value":{"text":"«abc»","name":"main"}}`,
		`[{"name":"DB_PASSWORD"},{"value":"abc"},{"name":"REGION","value":"abc"}]`,
		`{"secrets":{"db":"«Xk7mQ2vLp9RtW4zb»","name":"main"}}`,
		`{"secrets":[{"name":"DB_PASSWORD","valueFrom":"arn:aws:ssm:us-east-1:123456789012:parameter/db"}]}`,
		`{"kind":"Secret","data":{"dsn":"«YWJj»"},"metadata":{"name":"db"}}`,
		`{"input":"{\"value\":\"«abc»\",\"name\":\"DB_PASSWORD\"}"}`,
		`{"input":"{\"value\":\"«a\\\\bc»\",\"name\":\"DB_PASSWORD\"}"}`,
		`{"input":"{\"args\":[\"-p«tr0ub4dor»\"],\"command\":\"mysql\"}"}`,
		`{"input":"{\"script\":\"cd /srv\\nmysql -p«tr0ub4dor» shop\"}"}`,
	} {
		document, want := strings.NewReplacer("«", "", "»", "").Replace(marked), marked
		if before, rest, found := strings.Cut(marked, "«"); found {
			_, after, _ := strings.Cut(rest, "»")
			want = before + "[PLACEHOLDER_CREDENTIAL]" + after
		}
		for range 20 {
			if got := maskAll(string(shuffled(random, []byte(document)))); !reflect.DeepEqual(decoded(t, got), decoded(t, want)) {
				t.Errorf("got %s\nwant %s", got, want)
				break
			}
		}
	}
}

func TestTooManyNamesHideNothing(t *testing.T) {
	t.Parallel()
	var names string
	for i := range 100 {
		names += fmt.Sprintf(`"name":"n%d",`, i)
	}
	if got := maskAll(`{` + names + `"name":"DB_PASSWORD","value":"tr0ub4dor"}`); strings.Contains(got, "tr0ub4dor") {
		t.Errorf("got %s", got)
	}
}

func randomDocument(random *rand.Rand, depth int) string {
	pick := func(words string) string { return strings.Fields(words)[random.IntN(len(strings.Fields(words)))] }
	var parts []string
	switch n := random.IntN(4); {
	case depth == 0 || n == 0:
		return quote(pick("mysql curl find -ptr0ub4dor -u me:hunter2 --password DB_PASSWORD secrets Secret dob passport 1990 X1234567 a@b.cd"))
	case n == 1:
		for range random.IntN(4) {
			parts = append(parts, randomDocument(random, depth-1))
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	for range random.IntN(7) {
		key := quote(pick("name key path value text year number command cmd program args kind data secrets password other"))
		parts = append(parts, key+":"+randomDocument(random, random.IntN(depth)))
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func TestTheOrderOfKeysChangesNoFinding(t *testing.T) {
	t.Parallel()
	findings := func(document []byte) (all []string) {
		for _, v := range new(Screen).FindJSON(string(document)) {
			all = append(all, fmt.Sprint(v.Pointer(), v.Text, v.Findings))
		}
		slices.Sort(all)
		return all
	}
	random, withFindings := rand.New(rand.NewPCG(2, 0)), 0
	for range 3000 {
		document := []byte(randomDocument(random, 4))
		other, want := shuffled(random, document), findings(document)
		if got := findings(other); !slices.Equal(got, want) {
			t.Fatalf("%s has %v\nbut %s has %v", document, want, other, got)
		}
		withFindings += min(len(want), 1)
	}
	if withFindings < 500 {
		t.Errorf("only %d documents had a finding", withFindings)
	}
}

// BenchmarkFindJSON has two sizes of each document, which should take the same time for each byte.
func BenchmarkFindJSON(b *testing.B) {
	for name, parts := range map[string][]string{ // A part at an odd index is repeated.
		"addresses":           {`[`, `"a@b.cd",`, `0]`},
		"under a long key":    {`{"`, `aB_`, `":[`, `1234,`, `0]}`},
		"under a long name":   {`{"name":"`, `aB_`, `","value":[`, `1234,`, `0]}`},
		"of a long program":   {`{"command":"`, `mysql `, `","args":[`, `["-p"],`, `0]}`},
		"repeated names":      {`{`, `"name":"a","value":"abc",`, `"":0}`},
		"a Secret's data":     {`{"kind":"Secret",`, `"data":{"a":"YWJj"},`, `"":0}`},
		"a long command":      {`[`, `"--password","abc",`, `0]`},
		"deep":                {strings.Repeat(`{"a":[`, 8), `1234,`, `0` + strings.Repeat(`]}`, 8)},
		"a document in text":  {`"[`, `{\"password\":\"a\\nb\"},`, `0]"`},
		"a manifest in text":  {`"kind: Secret\n`, `data:\n a: YWJj\n`, `"`},
		"manifests in braces": {`"kind: Secret `, `data: {a: `, `"`},
	} {
		for _, size := range []int{64 << 10, 640 << 10} {
			document := ""
			for i, part := range parts {
				if i%2 == 1 {
					part = strings.Repeat(part, size/len(part)/(len(parts)/2))
				}
				document += part
			}
			b.Run(fmt.Sprintf("%s, %d KiB", name, size>>10), func(b *testing.B) {
				b.SetBytes(int64(len(document)))
				for b.Loop() {
					new(Screen).FindJSON(document)
				}
			})
		}
	}
}
