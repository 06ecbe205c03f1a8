package setup

import (
	"fmt"
	"sync/atomic"

	"sidesign/config"
	"sidesign/internal/guard/rules"
)

// Rules hold the listener's rules that are in force. The zero value has none.
type Rules struct{ loaded atomic.Pointer[rules.Rules] }

// InForce returns the rules as they were last loaded.
func (r *Rules) InForce() rules.Rules {
	if loaded := r.loaded.Load(); loaded != nil {
		return *loaded
	}
	return nil
}

func (in *Inputs) loadRules() error {
	return in.Watcher.Add("rules", func() error {
		all, err := readTested(in.plan.ListenerRules)
		if err != nil {
			return config.SettingErrorf("SIDESIGN_RULES_FILE", "%w", err)
		}
		in.Rules.loaded.Store(&all)
		in.warnOfUnknownClients()
		return nil
	}, in.plan.ListenerRules...)
}

// readTested returns the rules of the files, unless they fail a test that the files have.
func readTested(names []string) (all rules.Rules, err error) {
	files := make([]rules.File, len(names))
	for i, name := range names {
		if name == rules.CodingAgent { // Another file may be there to differ from its tests.
			files[i].Rules, err = rules.Read(name)
		} else {
			files[i], err = rules.ReadFile(name)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, files[i].Rules...)
	}
	for i, file := range files {
		for _, test := range file.Tests {
			if err := test.Run(all); err != nil {
				return nil, fmt.Errorf("%s, line %d: %w", names[i], test.Line, err)
			}
		}
	}
	return all, nil
}

func (in *Inputs) warnOfUnknownClients() {
	for _, warning := range in.RuleWarnings() {
		in.log.Warn(warning)
	}
}

// RuleWarnings names each client that a rule is for, and that the clients file lacks.
func (in *Inputs) RuleWarnings() (warnings []string) {
	for _, r := range in.Rules.InForce() {
		for _, name := range r.Clients {
			if in.Clients == nil || !in.Clients.File().Has(name) {
				warnings = append(warnings, fmt.Sprintf(
					"the rule at %s is for the client %s, which no clients file has; if that is a typo, the rule misses its calls", r.Where(), name))
			}
		}
	}
	return warnings
}
