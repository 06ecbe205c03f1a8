package admin

import (
	"time"

	"sidesign/internal/achromat/cache"
	"sidesign/internal/achromat/quota"
	"sidesign/internal/audit"
	"sidesign/internal/chain"
	"sidesign/internal/fleet/issuer"
	"sidesign/internal/fleet/relay"
	"sidesign/internal/net/tlsfiles"
	"sidesign/internal/observe/traffic"
)

// Status is the body of /status.
type Status struct {
	Version  string `json:"version"`
	Ready    bool   `json:"ready"`
	Draining bool   `json:"draining"`
	Sandbox  bool   `json:"sandbox"`
	Listen   string `json:"listen"`

	// Services are those that are on. The two that sidesign was released with
	// also stand under their own names, if this process holds their keys.
	Services []Service `json:"services"`
	Achromat *Service  `json:"achromat,omitempty"`
	AIgent   *Service  `json:"aigent,omitempty"`

	// Findings are all else that is amiss, in words.
	Findings []Notice `json:"findings,omitempty"`

	// Each of these is nil unless it is in use.
	Clients *int                `json:"client_count,omitempty"`
	TLS     *tlsfiles.Validity  `json:"tls,omitempty"` // of the listener's certificate
	Signer  *relay.SignerState  `json:"signer,omitempty"`
	Issuer  *issuer.KeySetState `json:"issuer,omitempty"`
	Audit   *audit.WriterState  `json:"audit,omitempty"`

	// CAError says why agents refuse the forward proxy's CA, if they do.
	CAError string      `json:"ca_error,omitempty"`
	CAFault chain.Fault `json:"-"` // the same in its parts

	// ReloadErrors says, for each kind of file that has gone bad, why its old content is still in use.
	ReloadErrors map[string]string `json:"reload_errors,omitempty"`

	*quota.Usage                // nil when Achromat is off
	Cache        *cache.Lookups `json:"cache,omitempty"` // nil when off

	// Calls are the latest, newest first. A caller from another machine gets none, and CallsHidden.
	Calls       []traffic.Call `json:"calls"`
	CallsHidden bool           `json:"calls_hidden,omitempty"`

	// StoppedCalls are the latest BLOCKs, refusals and failures, which no other calls push out. They are hidden as Calls are.
	// The list lacks none since StoppedCallsSince.
	StoppedCalls      []traffic.Call `json:"stopped_calls"`
	StoppedCallsSince time.Time      `json:"stopped_calls_since,omitzero"`
}

// A Service is one service's part of a [Status].
type Service struct {
	Name   string `json:"name"`
	Title  string `json:"title"`
	URL    string `json:"url"`
	Health Notice `json:"health"`

	// Unused says that no agent has called it, and that nothing is known to be wrong.
	Unused bool `json:"unused,omitempty"`

	// KeyReport is empty in a relay, which holds no key.
	chain.KeyReport

	// SSHAgent says that the key's private half is in an ssh-agent.
	SSHAgent bool `json:"ssh_agent,omitempty"`
}

func (s *Service) hasKey() bool { return s.State != "" }

// addService adds svc to the status, with the health that its key and its
// calls show. The status is ready only if the key is. Set Signer first.
func (s *Status) addService(svc Service, contacts []traffic.Contact, overdue traffic.Overdue) {
	svc.Health = svc.health(contacts, s.Signer, time.Now())
	if isWell := svc.Health.Level == OK || svc.Health.Level == Unknown; isWell && overdue.Calls > 0 {
		svc.Health = svc.slow(overdue, svc.Health.At)
	}
	svc.Unused = len(s.Services) > 0 && len(contacts) == 0 && svc.Health.Level == Unknown // The first is the main one.
	s.Services = append(s.Services, svc)
	if !svc.hasKey() {
		return
	}
	s.Ready = s.Ready && svc.Ready
	switch svc.Name {
	case "achromat":
		s.Achromat = &svc
	case "aigent":
		s.AIgent = &svc
	}
}
