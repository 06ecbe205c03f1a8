package doctor

import (
	"strings"

	"sidesign/internal/guard/hosts/install"
	"sidesign/internal/guard/rules"
)

// Hooks checks the hooks in the user's and the working directory's agent settings.
// It only warns, since sidesign's other work does not depend on them.
func Hooks(loadRules func(names []string) (rules.Rules, error)) []Observation {
	r := &Report{Subject: "Coding agents' hooks"}
	for _, hook := range install.FindAll() {
		check, options := string(hook.Host), hook.Line.Options()
		if hook.Line != nil {
			if loaded, err := loadRules(options.Rules); err != nil {
				hook.Faults = append(hook.Faults, "its rules do not load: "+strings.ReplaceAll(err.Error(), "\n", "; "))
			} else if len(loaded) == 0 {
				hook.Faults = append(hook.Faults, "it finds no rules; set SIDESIGN_RULES_FILE, or install it with --rules")
			}
		}
		for _, fault := range hook.Faults {
			r.Add(check, Warn, "%s: %s", hook.Path, fault)
		}
		if len(hook.Faults) == 0 {
			r.Add(check, OK, "%s runs the hook, and its rules load%s", hook.Path, limitsOf(options))
		}
	}
	return r.Findings
}

func limitsOf(o install.Options) (limits string) {
	if o.Observe {
		limits += "; it only observes"
	}
	if o.Sandbox {
		limits += "; its verdicts come from the sandbox"
	}
	return limits
}
