package admin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sidesign/internal/achromat/quota"
	"sidesign/internal/chain"
	"sidesign/internal/fleet/relay"
)

// A Level says how much a [Notice] matters.
type Level string

// The levels, as they appear in the status and the metrics.
const (
	OK      Level = "ok"
	Unknown Level = "unknown" // Nothing has shown either way.
	Warning Level = "warning" // Some calls fail, or soon may.
	Failing Level = "failing"
)

func levels() []Level { return []Level{OK, Unknown, Warning, Failing} }

// A Notice is how one part is doing, in the words that both the page and
// `sidesign status` show. Programs should read only its Level.
type Notice struct {
	Level   Level     `json:"level"`
	Summary string    `json:"summary"`
	Cause   string    `json:"cause,omitempty"`
	Advice  string    `json:"advice,omitempty"`
	At      time.Time `json:"at,omitzero"`    // when the service last answered well
	Until   time.Time `json:"until,omitzero"` // when it may next change
}

// findings returns what is amiss, other than a service's health.
func (s *Status) findings() []Notice {
	var all []Notice
	add := func(level Level, summary, cause, advice string) {
		all = append(all, Notice{Level: level, Summary: summary, Cause: sentence(cause), Advice: advice})
	}
	if s.Draining {
		add(Warning, "sidesign is shutting down", "", "")
	}
	switch signer := s.Signer; {
	case signer == nil:
	case signer.State == relay.Refused:
		add(Failing, "The signer refuses this relay", signer.Fault.Cause, sentence(signer.Fault.Advice))
	case signer.State == relay.Unreachable:
		add(Failing, "The signer does not answer", signer.Fault.Cause, "Check that it runs, and SIDESIGN_SIGNER_URL."+clears)
	}
	if s.Clients != nil && *s.Clients == 0 {
		add(Warning, "The clients file is empty, so every call is refused", "", "Add a client with `sidesign client add NAME`.")
	}
	if s.TLS != nil {
		if level, fault := JudgeCertificate(*s.TLS, time.Now()); level != OK {
			add(level, "The listener's certificate "+fault, "Clients and relays cannot connect once it has expired.",
				"Renew SIDESIGN_TLS_CERT_FILE. It is read again by itself.")
		}
	}
	if s.CAError != "" {
		add(Failing, "The forward proxy's CA is out of date", s.CAFault.Cause, sentence(s.CAFault.Advice))
	}
	if s.Audit != nil && !s.Audit.Writable {
		add(Failing, "The audit file cannot be written, so calibrations are refused", s.Audit.Cause,
			"Free some space or mend the path. It recovers by itself.")
	}
	if s.Issuer != nil && s.Issuer.Error != "" {
		level, effect := Warning, "tokens signed with a new key are refused"
		if s.Issuer.Keys == 0 {
			level, effect = Failing, "its tokens are refused"
		}
		add(level, "The OIDC issuer's keys cannot be fetched, so "+effect, s.Issuer.Error,
			"Check SIDESIGN_OIDC_ISSUER. sidesign tries again by itself.")
	}
	for _, name := range slices.Sorted(maps.Keys(s.ReloadErrors)) {
		add(Warning, "A file was not reloaded, so its old content is in use ("+name+")", s.ReloadErrors[name],
			"Mend the file. It is read again by itself.")
	}
	if s.Usage != nil {
		all = append(all, s.quotaFindings()...)
	}
	return all
}

func (s *Status) quotaFindings() (all []Notice) {
	if s.Store == "degraded" {
		all = append(all, Notice{
			Level: Warning, Summary: "Valkey has failed, so this replica hands out only its own part of each share",
			Advice: "The log has the cause. It recovers by itself.",
		})
	}
	if until := s.BudgetExhaustedAt.Add(24 * time.Hour); time.Now().Before(until) {
		all = append(all, Notice{
			Level: Warning, Summary: "The budget of 50 new lessons a day is spent", Until: until,
			Cause:  "Recalls get only the key's own lessons, and those served before.",
			Advice: "Wait. The day is a rolling one, so some of the budget may come back sooner.",
		})
	}
	for _, route := range s.Quotas {
		if finding, ok := shortage(route, s.Clients != nil); ok {
			all = append(all, finding)
		}
	}
	return all
}

// shortage reports a quota that turns some calls away.
func shortage(route quota.RouteStatus, hasClients bool) (Notice, bool) {
	const maxNamed = 5
	var spent []string
	for _, client := range route.Clients {
		if client.Limit > 0 && client.Remaining == 0 {
			spent = append(spent, client.Name)
		}
	}
	finding := Notice{Level: Warning, Advice: "Wait for the reset. Until then, calls get 429.", Until: route.ResetsAt}
	if route.PausedForSeconds > 0 {
		finding.Until = route.ResetsAt.Add(time.Duration(route.PausedForSeconds-route.ResetsInSeconds) * time.Second)
	}
	switch {
	case route.Spent >= route.Limit:
		finding.Summary = "The hour's " + route.Route + " quota is used up"
		finding.Cause = fmt.Sprintf("All %d calls have been spent.", route.Limit)
		if !hasClients && route.PausedForSeconds == 0 {
			finding.Cause += " Without a clients file sidesign only counts, and refuses none."
			finding.Advice = "Wait for the reset. Until then, expect the service's own 429."
		}
	case route.PausedForSeconds > 0:
		finding.Summary, finding.Cause = "The "+route.Route+" quota is paused", "The service has asked for a wait."
		finding.Advice = "Wait: calls get 429 until then. If it keeps happening, see what else uses this key or this network."
		if route.SinceStart {
			finding.Cause += " The hour's quota may be used up, since calls from before sidesign started are not counted here."
		}
	case spent != nil:
		finding.Summary = fmt.Sprintf("The %s quota is spent for %d of %d clients: %s", route.Route, len(spent), len(route.Clients),
			strings.Join(spent[:min(len(spent), maxNamed)], ", "))
		if len(spent) > maxNamed {
			finding.Summary += " and more"
		}
		finding.Cause = "What is left is beyond their share, or is reserved for others."
		finding.Advice = "Wait for the reset, or give them more in the clients file. Until then, their calls get 429."
	default:
		return Notice{}, false
	}
	return finding, true
}

// explain makes sentences of a fault. Fallback is the advice if it has none.
func explain(f chain.Fault, fallback string) (cause, advice string) {
	return sentence(f.Cause), cmp.Or(sentence(f.Advice), fallback)
}

func sentence(text string) string {
	if text == "" {
		return ""
	}
	// A first word that is a path, a host or a program's name keeps its case.
	if first, _, _ := strings.Cut(text, " "); strings.Trim(first, "abcdefghijklmnopqrstuvwxyz") == "" && first != "sidesign" {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return strings.TrimSuffix(text, ".") + "."
}
