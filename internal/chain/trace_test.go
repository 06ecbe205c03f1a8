package chain_test

import (
	"strings"
	"testing"

	"sidesign/internal/chain"
)

func TestOnlyAValidTraceparentHasATraceID(t *testing.T) {
	const trace, parent = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	const ids = "-" + trace + "-" + parent
	for _, valid := range []string{"00" + ids + "-01", "00" + ids + "-00", "cc" + ids + "-09", "cc" + ids + "-01-more-fields"} {
		if got := chain.TraceID(valid); got != trace {
			t.Errorf("%q: got %q", valid, got)
		}
	}
	for _, invalid := range [][]string{
		nil, {""}, {trace}, {"00" + ids}, {"00" + ids + "-01", "00" + ids + "-01"},
		{"ff" + ids + "-01"}, {"0" + ids + "-01"}, {"00" + ids + "-01-more"}, {"cc" + ids + "-01.more"}, {"00" + ids + "-1"},
		{strings.ToUpper("00" + ids + "-01")}, {strings.Replace("00"+ids+"-01", "a3", "\n\"", 1)},
		{"00-" + strings.Repeat("0", 32) + "-" + parent + "-01"}, {"00-" + trace + "-" + strings.Repeat("0", 16) + "-01"},
	} {
		if got := chain.TraceID(invalid...); got != "" {
			t.Errorf("%q: got %q", invalid, got)
		}
	}
}
