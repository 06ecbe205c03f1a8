package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"sidesign/internal/admin"
	"sidesign/internal/service"
)

// printStatus writes a status for a person to read.
func printStatus(w io.Writer, status admin.Status) {
	readiness := "not ready"
	switch {
	case status.Ready:
		readiness = "ready"
	case status.Draining:
		readiness = "draining"
	}
	if status.Sandbox {
		readiness += ", in the sandbox"
	}
	row(w, "sidesign", "%s on %s, %s", status.Version, status.Listen, readiness)

	for _, svc := range status.Services {
		printKey(w, svc.Title, svc.URL, svc.KeyStatus)
		if svc.PublicKey != "" {
			row(w, "  key", "%s", svc.PublicKey)
		}
		if svc.Next != nil {
			printKey(w, "  next key", svc.Next.PublicKey, svc.Next.KeyStatus)
		}
		if svc.ClockOffsetSeconds != nil {
			row(w, "  clock offset", "%+gs", *svc.ClockOffsetSeconds)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(status.ReloadErrors)) {
		row(w, "not reloaded", "%s", status.ReloadErrors[name])
	}
	if status.Status != nil {
		printQuotas(w, status)
	}
}

func printKey(w io.Writer, label, name string, status service.KeyStatus) {
	row(w, label, "%s (%s)", status.State, name)
	if status.Cause != "" {
		row(w, "  cause", "%s", status.Cause)
	}
	if !status.RetryAt.IsZero() {
		row(w, "  next attempt", "%s", status.RetryAt.Local().Format(time.DateTime))
	}
}

func printQuotas(w io.Writer, status admin.Status) {
	for _, quota := range status.Quotas {
		line := fmt.Sprintf("%s, resets in %s", bar(quota.Spent, quota.Limit), time.Duration(quota.ResetsInSeconds)*time.Second)
		if quota.PausedForSeconds > 0 {
			line += fmt.Sprintf(", paused by the service for %s", time.Duration(quota.PausedForSeconds)*time.Second)
		}
		row(w, quota.Route, "%s", line)
		for _, client := range quota.Clients {
			row(w, "  "+client.Name, "%s, %d reserved", bar(client.Spent, client.Limit), client.Reserved)
		}
	}
	if status.BudgetExhausted > 0 {
		row(w, "lesson budget", "%d replies said that it is spent", status.BudgetExhausted)
	}
	if cache := status.Cache; cache != nil {
		lookups := cache.Hits + cache.Misses
		row(w, "recall cache", "%d%% hit rate (%d of %d)", 100*cache.Hits/max(lookups, 1), cache.Hits, lookups)
	}
	row(w, "store", "%s", status.Store)
}

func bar(spent, limit int) string {
	const width = 20
	limitOrOne := max(limit, 1)
	filled := min(max((spent*width+limitOrOne-1)/limitOrOne, 0), width)
	return fmt.Sprintf("[%s%s] %d of %d", strings.Repeat("#", filled), strings.Repeat("-", width-filled), spent, limit)
}

// row leaves out control characters, since a cause can quote a remote host's words.
func row(w io.Writer, label, format string, args ...any) {
	line := fmt.Sprintf("%-15s %s", label, fmt.Sprintf(format, args...))
	_, _ = fmt.Fprintln(w, strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, line))
}
