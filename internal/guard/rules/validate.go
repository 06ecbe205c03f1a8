package rules

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sidesign/internal/fleet/clients"
	"sidesign/internal/guard/mask"
	"sidesign/internal/guard/shell"
	"sidesign/internal/screen"
)

const actionNames = `"check", "observe", "run", "block" or "ask"`

// validate checks a rule. With an error it returns the key that is at fault.
func (r *Rule) validate() (key string, err error) {
	for _, check := range []func() (string, error){r.validateFit, r.validateAction, r.validateArguments, r.validateTask} {
		if key, err := check(); err != nil {
			return key, err
		}
	}
	return "", nil
}

// validateFit checks the keys that say which calls the rule is for.
func (r *Rule) validateFit() (key string, err error) {
	switch {
	case r.Commands != nil && len(r.Commands) == 0:
		return "commands", errors.New(`commands is empty, so the rule would fit nothing; list some, as in ["git push"]`)
	case r.Clients != nil && len(r.Clients) == 0:
		return "clients", errors.New("clients is empty, so the rule would be for nobody; name some, or leave the key out for all")
	case len(r.Tools) == 0 && (r.Tools != nil || r.Commands == nil):
		return "tools", fmt.Errorf("%w; only a rule with commands may leave tools out", errTools)
	}
	for _, name := range r.Tools {
		if err := checkTool(name); err != nil {
			return "tools", err
		}
	}
	for _, text := range r.Commands {
		if err := checkPattern(text); err != nil {
			return "commands", err
		}
	}
	for pointer, expression := range r.Match {
		if err := checkMatch(pointer, expression); err != nil {
			return "match", err
		}
	}
	for _, name := range r.Clients {
		if err := clients.CheckName(name); err != nil {
			return "clients", fmt.Errorf("clients must list names one by one: %w", err)
		}
	}
	return "", nil
}

// checkPattern refuses what would load and never fit, since the command that was meant would run unchecked.
func checkPattern(text string) error {
	for _, r := range text {
		if pasted(r) != "" {
			return fmt.Errorf("the pattern %+q has %s in it; type it again", text, pasted(r))
		}
	}
	for i, word := range strings.Fields(text) {
		switch {
		case strings.HasPrefix(word, "–") || strings.HasPrefix(word, "—"):
			return fmt.Errorf("the pattern %q has a long dash where an option would start; type - or --", text)
		case strings.Contains(word, "|"), i == 0 && (strings.ContainsAny(word, "^$(),;?") || strings.HasPrefix(word, `\b`)):
			return fmt.Errorf(`the pattern %q would fit no command; write plain words, and list each pattern apart, `+
				`as in ["git push", "kubectl"]`, text)
		case i == 0 && strings.HasSuffix(word, ":*"):
			return fmt.Errorf("the pattern %q ends in :* as in a host's settings; leave that out, since more words may always follow", text)
		}
	}
	_, err := shell.ParsePattern(text)
	return err
}

// validateAction refuses a key that would do nothing under the rule's action, since its writer expects something of it.
func (r *Rule) validateAction() (key string, err error) {
	switch {
	case r.Action.strictness() < 0:
		return "action", errors.New("action must be " + actionNames)
	case r.Message != "" && r.Action != Block && r.Action != Ask:
		return "message", fmt.Errorf(`message is told only for action = "block" or "ask", and this rule's action is %q`, r.Action)
	case !mask.IsPlainText(r.Message, "\n\t"):
		return "message", errors.New("the message has a control character in it; take that out")
	case r.Override && !r.Action.Sends():
		return "override", fmt.Errorf(`override is for a rule that checks, and this rule's action is %q; `+
			`take it out, and write action = "ask" if a person is to decide`, r.Action)
	case r.Unavailable != "" && r.Unavailable != "block" && r.Unavailable != "allow":
		return "unavailable", errors.New(`unavailable must be "block" or "allow"`)
	case r.RunsInOutage() && !r.Action.Sends():
		return "unavailable", fmt.Errorf("unavailable is for a rule that checks, and this rule's action is %q; take it out", r.Action)
	}
	return "", nil
}

// validateArguments checks the keys that hide arguments or add to them.
func (r *Rule) validateArguments() (key string, err error) {
	if slices.ContainsFunc(r.Private, func(pointer string) bool { return strings.HasPrefix(pointer, "/tool_input/") }) {
		return "private", errors.New("a pointer starts at the arguments, so leave out /tool_input")
	}
	if list, _ := r.Facts["private"].([]any); len(list) > 0 && strings.HasPrefix(fmt.Sprint(list[0]), "/") {
		return "facts", errors.New("private is among the facts, where it hides nothing; give it a line of its own under [[rule]]")
	}
	if _, err := json.Marshal(r.Facts); err != nil {
		return "facts", errors.New("a fact must be a value that JSON can hold")
	}
	return "private", mask.CheckPointers(r.Private...)
}

// validateTask checks what Achromat is told of the call. A rule that sends nothing needs none of it.
func (r *Rule) validateTask() (key string, err error) {
	if found := new(screen.Screen).Find(r.Task); found != nil {
		return "task", fmt.Errorf("the task has %s in it, which would not be sent; leave that out", found[0].Kind)
	}
	switch {
	case !r.Action.Sends():
		return "", nil
	case r.Domain == "" && r.Task == "":
		return "domain", errors.New(`a rule that asks Achromat needs a domain and a task; add them, or an action of "run", "block" or "ask"`)
	case mask.CheckDomain(r.Domain) != nil:
		return "domain", mask.CheckDomain(r.Domain)
	case r.As != "" && mask.LegalName(r.As) != r.As:
		return "as", errors.New("as must be 1 to 64 letters, digits or _.:/- and start with a letter or digit")
	}
	return "task", mask.CheckTask(r.Task, r.Teach)
}
