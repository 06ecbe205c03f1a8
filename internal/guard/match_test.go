package guard

import (
	"fmt"
	"testing"
)

func BenchmarkMatchingARepeatedKey(b *testing.B) {
	rules, _, err := parseRules(goodRule + `match = { "/command" = '\bkubectl\b' }`)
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
				if rules.For(call) != nil {
					b.Fatal("the rule fits")
				}
			}
		})
	}
}
