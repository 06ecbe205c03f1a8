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
		signersFault := signer != nil && !c.Replied && c.Fault != traffic.Silent
		return signersFault || c.KeyInDoubt && s.State == chain.Confirmed
	})
	slices.SortFunc(contacts, func(a, b traffic.Contact) int { return b.At.Compare(a.At) })
	var workedAt time.Time
	for _, c := range contacts {
		if c.WorkedAt.After(workedAt) {
			workedAt = c.WorkedAt
		}
	}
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
	for _, c := range contacts {
		// Any answer shows that the service can be reached, but not that its other routes work.
		if c.Fault != traffic.NoFailure && c.Fault != traffic.Unreachable && now.Sub(c.At) < faultMemory {
			finding := s.failedCall(c, workedAt)
			finding.Level, finding.Summary = Warning, fmt.Sprintf("%s answers, but its latest %s call failed", s.Title, c.Route)
			return finding
		}
	}
	return Notice{Level: OK, Summary: s.Title + " is working", Cause: "It answered its latest call.", At: latest.At}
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
	case traffic.Unreachable:
		finding.Summary = s.Title + " cannot be reached"
		finding.Cause, finding.Advice = whyUnreachable(c.Why)
		if c.Replied {
			finding.Cause, finding.Advice = "The signer cannot connect to it.", "See the signer's status."
		}
	case traffic.Silent:
		finding.Summary = s.Title + " is not answering"
		finding.Cause, finding.Advice = call+"had no answer when its agent gave up.",
			"A calibration can take 20 seconds, so let agents wait that long. "+runDoctor
	case traffic.TimedOut:
		finding.Summary = s.Title + " is not answering"
		finding.Cause, finding.Advice = call+"got no answer in time.",
			"If the service is only slow, raise SIDESIGN_UPSTREAM_TIMEOUT."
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
