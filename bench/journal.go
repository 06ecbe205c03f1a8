//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"sidesign/internal/guard/journal"
)

// journal measures a checked call with an empty journal, and with one that is nearly full of the last hour's checks.
func (r *rig) journal() {
	line := must(journal.Entry{Time: time.Now(), Sent: true, Decision: "allow", Why: strings.Repeat("why ", 90)}.Line())
	full, rules := bytes.Repeat(line, 2_000_000/len(line)), r.write(guardRules)
	timeWith := func(cache string, content []byte) float64 {
		dir := filepath.Join(r.path(cache), "sidesign", "sandbox")
		check(os.MkdirAll(dir, 0o700))
		for _, name := range []string{journal.File, "decisions.1.jsonl"} {
			check(os.WriteFile(filepath.Join(dir, name), content, 0o600))
		}
		wrapper := r.command([]string{"XDG_CACHE_HOME=" + r.path(cache)}, "guard", "--sandbox", "--rules", rules, "--", "/bin/cat")
		return timeToolCalls(wrapper, "pay", 101)
	}
	fmt.Println("\n| the journal | median ms |\n|---|---|")
	fmt.Printf("| What a full one adds to a checked call | %.1f |\n", timeWith("full", full)-timeWith("empty", nil))
}
