package rules

import (
	"fmt"
	"testing"
)

func BenchmarkMatchingARepeatedKey(b *testing.B) {
	file, _, err := parseFile(goodRule + `match = { "/command" = '\bkubectl\b' }`)
	if err != nil {
		b.Fatal(err)
	}
	for _, size := range []int{90 << 10, 900 << 10, 9000 << 10} {
		arguments := []byte(`{"command":"ls"`)
		for len(arguments) < size {
			arguments = fmt.Appendf(arguments, `,"command":"%08d"`, len(arguments))
		}
		call := ToolCall{Tool: "Bash", Arguments: append(arguments, '}')}
		b.Run(fmt.Sprintf("%dKiB", size>>10), func(b *testing.B) {
			b.SetBytes(int64(size))
			for b.Loop() {
				if file.Rules.For(call) != nil {
					b.Fatal("the rule fits")
				}
			}
		})
	}
}

func TestASlipInAnExpressionIsToldFromWhatIsMeant(t *testing.T) {
	for slip, meant := range map[string]string{
		`s3\|gcloud`: `base64[|]sh`, `rm[:space:]`: `rm[[:space:]]`, `push –force`: `pages 1–2 — all`,
	} {
		if err := checkMatch("/command", slip); err == nil {
			t.Errorf("%s is accepted", slip)
		}
		if err := checkMatch("/command", meant); err != nil {
			t.Errorf("%s: %v", meant, err)
		}
	}
}
