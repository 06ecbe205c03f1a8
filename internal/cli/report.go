package cli

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"sidesign/internal/achromat/quota"
	"sidesign/internal/chain"
	"sidesign/internal/observe/admin"
)

// printStatus writes a status for a person to read, up to its calls.
func printStatus(w io.Writer, status admin.Status) {
	for _, svc := range status.Services {
		if !svc.Unused {
			printFinding(w, svc.Health)
		}
	}
	for _, finding := range status.Findings {
		printFinding(w, finding)
	}
	_, _ = fmt.Fprintln(w)
	printParts(w, status)
	if status.Usage != nil {
		printQuotas(w, status)
	}
}

func printFinding(w io.Writer, finding admin.Notice) {
	row(w, strings.ToUpper(string(finding.Level)), "%s", finding.Summary)
	if finding.Level == admin.OK {
		return
	}
	optionalRow(w, "  cause", finding.Cause)
	optionalRow(w, "  what to do", finding.Advice)
	optionalRow(w, "  last success", localTime(finding.At))
	optionalRow(w, "  until", localTime(finding.Until))
}

func printParts(w io.Writer, status admin.Status) {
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
	row(w, "sidesign", "%s on %s; /readyz says %s", status.Version, status.Listen, readiness)

	for _, svc := range status.Services {
		if svc.State == "" {
			continue
		}
		row(w, svc.Title, "key %s (%s)", svc.State, svc.URL)
		if svc.Cause != svc.Health.Cause { // The finding above has it in plain words, and this is the detail.
			optionalRow(w, "  cause", svc.Cause)
		}
		if svc.SSHAgent {
			svc.PublicKey += ", in ssh-agent"
		}
		optionalRow(w, "  key", svc.PublicKey)
		if svc.Next != nil {
			printNextKey(w, svc.Next)
		}
		if offset := svc.ClockOffsetSeconds; offset != nil {
			row(w, "  clock offset", "%+gs", *offset)
		}
	}
	if status.TLS != nil {
		row(w, "certificate", "valid until %s", localTime(status.TLS.NotAfter))
	}
	if signer := status.Signer; signer != nil {
		row(w, "signer", "%s (%s)", signer.State, signer.URL)
	}
	if issuer := status.Issuer; issuer != nil {
		row(w, "OIDC issuer", "%s, audience %s, signing keys: %d", issuer.Issuer, issuer.Audience, issuer.Keys)
	}
	if audit := status.Audit; audit != nil {
		row(w, "audit file", "%d written, %d waiting, %d lost, since this process started",
			audit.Records, audit.Queued, audit.Lost)
	}
}

func printNextKey(w io.Writer, next *chain.KeyReport) {
	row(w, "  next key", "%s (%s)", next.State, next.PublicKey)
	optionalRow(w, "  cause", next.Cause)
	optionalRow(w, "  next attempt", localTime(next.RetryAt))
}

func printQuotas(w io.Writer, status admin.Status) {
	for _, route := range status.Quotas {
		line := fmt.Sprintf("%s, resets in %s (at %s), %s", bar(route.Spent, route.Limit),
			time.Duration(route.ResetsInSeconds)*time.Second,
			route.ResetsAt.Local().Format("15:04"), standing(route, route.Limit, route.Limit-route.Spent))
		if route.SinceStart {
			line += ", counted since this process started"
		}
		row(w, route.Route, "%s", line)
		for _, client := range slices.SortedStableFunc(slices.Values(route.Clients), byNeed) {
			row(w, "  "+client.Name, "%s (used %d, reserved %d)",
				standing(route, client.Limit, client.Remaining), client.Spent, client.Reserved)
		}
	}
	if status.BudgetExhausted > 0 {
		row(w, "lesson budget", "%d replies said that it is spent, since this process started", status.BudgetExhausted)
	}
	if cache := status.Cache; cache != nil {
		lookups := cache.Hits + cache.Misses
		row(w, "recall cache", "%d%% hit rate (%d of %d), since this process started",
			100*cache.Hits/max(lookups, 1), cache.Hits, lookups)
	}
	if status.Store != "memory" {
		row(w, "store", "%s", status.Store)
	}
}

// byNeed puts the clients that are spent first, and then those that have used most.
func byNeed(a, b quota.ClientStatus) int {
	rank := func(c quota.ClientStatus) int {
		if c.Limit > 0 && c.Remaining == 0 {
			return math.MaxInt
		}
		return c.Spent
	}
	return cmp.Compare(rank(b), rank(a))
}

// standing says what can still be spent of a quota, or of a client's share of it.
func standing(route quota.RouteStatus, limit, remaining int) string {
	switch {
	case limit == 0:
		return "not allowed"
	case route.Spent >= route.Limit:
		return "spent"
	case route.PausedForSeconds > 0:
		return "paused"
	case remaining <= 0:
		return "spent"
	default:
		return fmt.Sprintf("%d left", remaining)
	}
}

func bar(spent, limit int) string {
	const width = 20
	limitOrOne := max(limit, 1)
	filled := min(max((spent*width+limitOrOne-1)/limitOrOne, 0), width)
	return fmt.Sprintf("[%s%s] %d of %d", strings.Repeat("#", filled), strings.Repeat("-", width-filled), spent, limit)
}

func localTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

func optionalRow(w io.Writer, label, text string) {
	if text != "" {
		row(w, label, "%s", text)
	}
}

// row leaves out what could steer a terminal, since it can quote an agent or a remote host.
func row(w io.Writer, label, format string, args ...any) {
	line := fmt.Sprintf("%-15s %s", label, fmt.Sprintf(format, args...))
	_, _ = fmt.Fprintln(w, strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, line))
}
