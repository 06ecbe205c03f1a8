package doctor

import (
	"os"
	"path/filepath"
	"strings"

	"sidesign/internal/guard/hosts/install"
	"sidesign/internal/guard/journal"
	"sidesign/internal/guard/rules"
)

// Hooks checks the hooks in the user's and the working directory's agent settings, and their journal, if its directory is known.
// It only warns, since sidesign's other work does not depend on them.
func Hooks(loadRules func(names []string) (rules.Rules, error), journalDir string) []Observation {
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
	if journalDir != "" {
		r.checkJournal(journalDir, len(r.Findings) > 0)
	}
	return r.Findings
}

// checkJournal says nothing where there is no sign of a hook or a wrapper, since a listener keeps no journal.
func (r *Report) checkJournal(dir string, hasHooks bool) {
	if _, err := os.Lstat(filepath.Join(dir, journal.File)); err != nil && !hasHooks {
		return
	}
	if err := journal.In(dir).Check(); err != nil {
		r.Add("journal", Warn, "it cannot be written (%v), so decisions go unrecorded and a BLOCK does not stand between hooks; "+
			"let this user write it, or set SIDESIGN_STATE_DIR", err)
	}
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
