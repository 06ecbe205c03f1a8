package admin

import (
	"fmt"
	"slices"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/fleet/relay"
	"sidesign/internal/observe/traffic"
)

const (
	// faultMemory is how long one route's fault counts against a service that answers on others.
	faultMemory = 5 * time.Minute

	runDoctor = "Run `sidesign doctor` where sidesign runs."
	clears    = " This clears with the next call that works."
	mayBeDown = "The service, or the network on the way to it, may be down. " + runDoctor
)

// health judges a service by its key and by the latest contact on each route.
// Signer is nil unless this is a relay.
func (s *Service) health(contacts []traffic.Contact, signer *relay.SignerState, now time.Time) Notice {
	if signer != nil && signer.Cause != "" {
		return Notice{Level: Unknown, Summary: s.Title + " cannot be called without the signer"}
	}
	if finding, ok := s.unusableKey(); ok {
		return finding
	}

	contacts = slices.DeleteFunc(contacts, func(c traffic.Contact) bool {
		signersFault := signer != nil && !c.Replied && c.Fault != traffic.Silent && c.Fault != traffic.Abandoned
		return signersFault || c.KeyInDoubt && s.State == chain.Confirmed
	})
	for i, c := range contacts {
		if c.Fault == traffic.Limited && !c.Until.IsZero() && now.After(c.Until) {
			contacts[i].Fault = traffic.NoFailure
		}
	}
	slices.SortFunc(contacts, func(a, b traffic.Contact) int { return b.At.Compare(a.At) })
	workedAt := lastSuccess(contacts)
	var latest traffic.Contact
	if len(contacts) > 0 {
		latest = contacts[0]
	}

	switch {
	case latest.Fault != traffic.NoFailure:
		return s.failedCall(latest, workedAt)
	case s.Cause != "":
		return s.failedCheck(len(contacts) > 0)
	case len(contacts) == 0 && s.State == chain.Confirmed:
		return Notice{Level: OK, Summary: s.Title + " is working", Cause: "It has accepted the key."}
	case len(contacts) == 0:
		return Notice{Level: Unknown, Summary: s.Title + " has not been heard from yet"}
	}
	if i := slices.IndexFunc(contacts, func(c traffic.Contact) bool { return stillCounts(c, now) }); i >= 0 {
		finding := s.failedCall(contacts[i], workedAt)
		if finding.Level == Failing {
			finding.Level, finding.Summary = Warning, fmt.Sprintf("%s answers, but its latest %s call failed", s.Title, contacts[i].Route)
		}
		return finding
	}
	return Notice{Level: OK, Summary: s.Title + " is working", Cause: "It answered its latest call.", At: workedAt}
}

func lastSuccess(contacts []traffic.Contact) (at time.Time) {
	for _, c := range contacts {
		if c.WorkedAt.After(at) {
			at = c.WorkedAt
		}
	}
	return at
}

// stillCounts reports whether one route's fault counts against a service that has since answered on another.
// Any answer shows that the service can be reached, but not that its other routes work.
func stillCounts(c traffic.Contact, now time.Time) bool {
	return c.Fault != traffic.NoFailure && c.Fault != traffic.Unreachable && (now.Sub(c.At) < faultMemory || now.Before(c.Until))
}

// slow describes calls that are still waiting.
func (s *Service) slow(overdue traffic.Overdue, workedAt time.Time) Notice {
	cause := fmt.Sprintf("One %s call has had no answer for %d seconds.", overdue.Route, overdue.Waited/time.Second)
	if overdue.Calls > 1 {
		cause += fmt.Sprintf(" In all, %d calls are overdue.", overdue.Calls)
	}
	return Notice{
		Level: Warning, Summary: s.Title + " is keeping calls waiting", At: workedAt,
		Cause: cause, Advice: silenceAdvice(overdue.Route),
	}
}

// silenceAdvice is for a call that has had no answer yet. Only a calibration has reason to be slow.
func silenceAdvice(route string) string {
	if route == "calibrate" {
		return "A calibration can take 20 seconds, so let agents wait that long. If that is not enough, the service may be down. " + runDoctor
	}
	return mayBeDown
}

// limited describes a call that was one too many.
func (s *Service) limited(c traffic.Contact, workedAt time.Time) Notice {
	finding := Notice{
		Level: Warning, Summary: s.Title + " is limiting " + c.Route + " calls", At: workedAt, Until: c.Until,
		Cause: "The latest " + c.Route + " call got HTTP " + c.Answer() + ".", Advice: "Wait for the limit to end.",
	}
	switch {
	case c.BySigner:
		finding.Summary = "The signer is limiting " + c.Route + " calls to " + s.Title
	case c.Code == "BUDGET_EXHAUSTED":
		finding.Summary = s.Title + "'s daily budget is spent"
	}
	if c.Until.IsZero() {
		finding.Advice = "Wait, and then call less often. The reply did not say for how long." + clears
	}
	return finding
}

// unusableKey reports a key with which no call can work, whatever the latest ones did.
func (s *Service) unusableKey() (Notice, bool) {
	finding := Notice{Level: Failing, Until: s.RetryAt}
	finding.Cause, finding.Advice = explain(s.Fault, "sidesign tries again by itself. If it lasts, run `sidesign doctor`.")
	switch {
	case s.State == chain.Revoked:
		finding.Summary = s.Title + " has revoked the key"
	case s.Fault.Kind == chain.CannotSign:
		finding.Summary = s.Title + " cannot be called, because the key cannot sign"
	case s.State == chain.Limited:
		finding.Summary = s.Title + " gives this network no more new keys for now"
	case s.State == chain.Registering && s.RetryAt.IsZero():
		finding.Level, finding.Summary, finding.Advice = Warning, s.Title+" does not know the key yet",
			"Calls wait for it. It usually takes a few seconds."
	case s.State == chain.Registering:
		finding.Summary = s.Title + " has not registered the key"
	default:
		return Notice{}, false
	}
	return finding, true
}

// failedCheck describes an attempt to check or get the key that led nowhere.
func (s *Service) failedCheck(answersCalls bool) Notice {
	finding := Notice{Level: Failing, Summary: s.Title + " is failing", Until: s.RetryAt}
	finding.Cause, finding.Advice = explain(s.Fault, runDoctor)
	switch {
	case answersCalls && s.State == chain.Absent:
		finding.Summary = s.Title + " has given no key"
	case answersCalls:
		finding.Level, finding.Summary = Warning, s.Title+" answers, but the key's latest check failed"
	case s.Fault.Kind >= chain.NoConnection:
		finding.Summary = s.Title + " cannot be reached"
		finding.Cause, finding.Advice = whyUnreachable(s.Fault.Kind)
	}
	return finding
}

func (s *Service) failedCall(c traffic.Contact, workedAt time.Time) Notice {
	finding := Notice{Level: Failing, Summary: s.Title + " is failing", At: workedAt}
	call := "The latest " + c.Route + " call "
	switch c.Fault {
	case traffic.Limited:
		return s.limited(c, workedAt)
	case traffic.Abandoned:
		finding.Level, finding.Summary = Warning, "Agents keep giving up on "+s.Title
		finding.Cause = "Several " + c.Route + " calls in a row had no answer when their agents hung up."
		finding.Advice = silenceAdvice(c.Route)
	case traffic.Unreachable:
		finding.Summary = s.Title + " cannot be reached"
		finding.Cause, finding.Advice = whyUnreachable(c.Why)
		if c.Replied {
			finding.Cause, finding.Advice = "The signer cannot connect to it.", "See the signer's status."
		}
	case traffic.Silent:
		finding.Summary = s.Title + " is not answering"
		finding.Cause, finding.Advice = call+"had no answer when its agent gave up.", silenceAdvice(c.Route)
	case traffic.TimedOut:
		finding.Summary = s.Title + " is not answering"
		finding.Cause, finding.Advice = call+"got no answer in time.", mayBeDown
	case traffic.BrokeOff:
		finding.Cause, finding.Advice = call+"was sent, but the connection broke.", runDoctor
	case traffic.Unproven:
		finding.Summary, finding.Cause = s.Title+" gave a verdict that is not proven", sentence(c.ReceiptFault)
		finding.Advice = "Do not act on it. A missing receipt can be the evaluator's own passing fault, " +
			"and a new key goes in SIDESIGN_RECEIPT_KEYS. Otherwise something may be changing replies. " + runDoctor
	case traffic.Denied:
		finding.Cause, finding.Advice = call+"was turned away with HTTP "+c.Answer()+".",
			"The key is refused, or a firewall is in the way. "+runDoctor
	default:
		finding.Cause, finding.Advice = call+"got HTTP "+c.Answer()+".",
			"The fault is at the service or a proxy on the way. If it lasts, tell whoever runs that."
	}
	finding.Advice += clears
	return finding
}

// whyUnreachable puts a failure to connect in plain words. The failure itself is in
// the log: it can quote what a remote host said.
func whyUnreachable(kind chain.FaultKind) (cause, advice string) {
	switch kind {
	case chain.NoProxy:
		return "The outbound proxy cannot be reached.", "Check HTTPS_PROXY. " + runDoctor
	case chain.UntrustedCertificate:
		return "Its TLS certificate is not trusted.", "If a proxy inspects TLS here, add its CA with SSL_CERT_FILE. " + runDoctor
	case chain.UnknownName:
		return "Its name cannot be looked up.", "Check DNS, or set HTTPS_PROXY. " + runDoctor
	case chain.ConnectionRefused:
		return "The connection was refused.", "The service may be down, or its URL wrong. " + runDoctor
	default:
		return "No connection could be made.", runDoctor
	}
}
