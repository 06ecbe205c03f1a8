package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sidesign/config"
	"sidesign/internal/achromat"
	"sidesign/internal/app"
	"sidesign/internal/app/setup"
	"sidesign/internal/guard/mask"
	"sidesign/internal/guard/rules"
	"sidesign/internal/screen"
)

// loadRules returns the rules that --rules names, or else SIDESIGN_RULES_FILE. If neither names any, that is a fault.
func loadRules(flagValues []string) (rules.Rules, error) {
	names, err := config.RulesFiles(flagValues)
	if err != nil {
		return nil, err
	}
	if names == nil {
		return nil, usagef("there are no rules; give --rules FILE or --rules %s, or set SIDESIGN_RULES_FILE", rules.CodingAgent)
	}
	loaded, err := rules.Load(names...)
	if err != nil {
		return nil, config.SettingError{Err: err}
	}
	return loaded, nil
}

func (p *program) rulesCommand() *cobra.Command {
	return group("rules", "Check, try and show the guard's rules",
		&cobra.Command{
			Use: "check FILE...", Short: "Load rules files, and run their [[test]] tables", Args: needsArgs(1, -1),
			RunE: func(_ *cobra.Command, args []string) error { return checkRules(args) },
		},
		p.tryCommand(),
		&cobra.Command{
			Use: "show " + rules.CodingAgent, Short: "Print the built-in rules, to copy and edit", Args: needsArgs(1, 1),
			RunE: func(_ *cobra.Command, args []string) error {
				text, err := rules.Builtin(args[0])
				if err != nil {
					return usageError{err}
				}
				_, err = fmt.Print(text)
				return err
			},
		})
}

// checkRules runs each file's tests against the rules of all the files, as a hook would have them.
// The built-in tests get the built-in rules alone, since another file may be there to differ from those.
func checkRules(args []string) error {
	names, err := config.RulesFiles(args)
	if err != nil {
		return err
	}
	var all rules.Rules
	files, faults := make([]rules.File, len(names)), make([]error, len(names))
	for i, name := range names {
		files[i], faults[i] = rules.ReadFile(name)
		all = append(all, files[i].Rules...)
	}
	if err := errors.Join(faults...); err != nil {
		return err
	}
	failed := 0
	for i, name := range names {
		if name == rules.CodingAgent {
			failed += reportRules(name, files[i], files[i].Rules)
		} else {
			failed += reportRules(name, files[i], all)
		}
	}
	return exitCode(min(failed, 1))
}

// reportRules prints a file's warnings, its failed tests and a summary, and returns how many tests failed.
func reportRules(name string, file rules.File, against rules.Rules) (failed int) {
	for _, r := range file.Rules {
		if r.Action.Sends() && !slices.Contains(achromat.Domains(), r.Domain) {
			fmt.Printf("%s: warning: the domain %q is none of %s; if Achromat does not know it either, each call is blocked\n",
				r.Where(), r.Domain, strings.Join(achromat.Domains(), ", "))
		}
	}
	for _, t := range file.Tests {
		if err := t.Run(against); err != nil {
			fmt.Printf("%s:%d: %v\n", name, t.Line, err)
			failed++
		}
	}
	fmt.Printf("%s: %s, %s, %d failed\n", name, counted(len(file.Rules), "rule"), counted(len(file.Tests), "test"), failed)
	return failed
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func (p *program) tryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "try [flags] COMMAND", Short: "Say what the rules do with a shell command, and neither run nor send it",
		Example: "  sidesign rules try 'cd deploy && kubectl delete pod web'",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give the command as one argument in quotes, as in: sidesign rules try 'git push'")
			}
			return nil
		},
	}
	var call rules.ToolCall
	names := cmd.Flags().StringArray("rules", nil, "a rules `FILE`; repeat it to add more (default SIDESIGN_RULES_FILE, or the built-in rules)")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.Flags().StringVar(&call.Tool, "tool", "Bash", "the shell tool's `NAME`, such as PowerShell")
	cmd.Flags().StringVar(&call.Client, "client", "", "the `NAME` of the client that asks")
	cmd.RunE = p.with(config.Read, func(_ context.Context, s app.Settings, args []string) error {
		if len(*names) == 0 && s.RulesFiles == nil {
			*names = []string{rules.CodingAgent}
		}
		loaded, err := loadRules(*names)
		inputs := setup.NewInputs(s.Plan, nil, s.Log)
		if err := errors.Join(err, inputs.LoadPatterns()); err != nil {
			return err
		}
		call.Arguments = rules.CommandArguments(args[0])
		t := trialOf(loaded.For(call), inputs.Screen)
		if !*asJSON {
			_, err := fmt.Print(t)
			return err
		}
		out := json.NewEncoder(os.Stdout)
		out.SetEscapeHTML(false)
		return out.Encode(t)
	})
	return cmd
}

// A trial is what the rules would do with a call.
type trial struct {
	Action      rules.Action    `json:"action"`
	Rule        string          `json:"rule,omitempty"`
	Why         string          `json:"why"`
	Message     string          `json:"message,omitempty"`
	Sends       json.RawMessage `json:"sends,omitempty"`
	Uncheckable string          `json:"uncheckable,omitempty"` // why nothing could be sent
}

func trialOf(choice *rules.Choice, s *screen.Screen) trial {
	if choice == nil {
		return trial{Action: rules.Run, Why: "no rule fits"}
	}
	t := trial{Action: choice.Action, Rule: choice.Where(), Why: choice.Why, Message: choice.Message}
	if !choice.Action.Sends() {
		return t
	}
	if masked, err := mask.Apply(s, choice.Call()); err != nil {
		t.Uncheckable = err.Error()
	} else {
		t.Sends = masked.Calibration()
	}
	return t
}

func (t trial) String() string {
	sends := "nothing"
	if t.Sends != nil {
		sends = string(t.Sends)
	} else if t.Uncheckable != "" {
		sends = "nothing, since the call is UNCHECKABLE: " + t.Uncheckable
	}
	var text strings.Builder
	for _, row := range [][2]string{{"Action", string(t.Action)}, {"Rule", t.Rule}, {"Why", t.Why}, {"Message", t.Message}, {"Sends", sends}} {
		if row[1] != "" {
			fmt.Fprintf(&text, "%-8s %s\n", row[0], row[1])
		}
	}
	return text.String()
}
