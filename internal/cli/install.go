package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sidesign/config"
	"sidesign/internal/guard/hosts"
	"sidesign/internal/guard/hosts/install"
	"sidesign/internal/guard/rules"
)

// installCommands returns the commands below hook.
func (p *program) installCommands() []*cobra.Command {
	return []*cobra.Command{installCommand(), uninstallCommand()}
}

// hostCommand returns a command that works on the settings of the host that its argument names.
func hostCommand(name, short string, work func(file install.File, isProject bool) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: name + " HOST", Short: short, Long: short + ". HOST is claude, codex, copilot, gemini or opencode.", Args: needsArgs(1, 1),
	}
	isProject := cmd.Flags().Bool("project", false, "use the settings of the project in this directory, and not your own")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		host, err := hosts.Named(args[0])
		if err != nil {
			return usageError{err}
		} else if host == "" {
			return usagef("usage: %s", cmd.UseLine())
		}
		locate := install.UserFile
		if *isProject {
			locate = install.ProjectFile
		}
		file, err := locate(host)
		if err != nil {
			return err
		}
		return work(file, *isProject)
	}
	return cmd
}

// An installation is one run of hook install.
type installation struct {
	install.Options
	central, dryRun bool
}

func installCommand() *cobra.Command {
	var i installation
	cmd := hostCommand("install", "Add the hook to a coding agent's settings", i.run)
	cmd.Flags().StringArrayVar(&i.Rules, "rules", nil, "a rules `FILE` to use in place of "+rules.CodingAgent+"; repeat it to add more")
	cmd.Flags().BoolVar(&i.central, "central", false, "give the hook no rules of its own")
	cmd.Flags().BoolVar(&i.Observe, "observe", false, "have the hook decide and record, and stop nothing")
	cmd.Flags().BoolVar(&i.Sandbox, "sandbox", false, "have the hook use offline services, and send nothing")
	cmd.Flags().BoolVar(&i.dryRun, "dry-run", false, "print what would be added, and change nothing")
	return cmd
}

func (i *installation) run(file install.File, isProject bool) error {
	loaded, err := i.settleRules()
	if err != nil {
		return err
	}
	program, err := install.Program()
	if err != nil {
		return err
	}
	line := install.NewLine(program, file.Host, i.Options)
	switch changed, err := file.Install(line, i.dryRun); {
	case err != nil:
		return err
	case !changed:
		fmt.Printf("%s already has the hook:\n", file.Path)
	case i.dryRun:
		fmt.Printf("Nothing has changed. Without --dry-run, %s would get the hook:\n", file.Path)
	default:
		fmt.Printf("%s now has the hook:\n", file.Path)
	}
	fmt.Printf("  %s\n\n", file.Command(line))
	i.printEffect(loaded)
	if !i.dryRun {
		fmt.Println("\nLeft to do:")
		for _, step := range i.stepsLeft(file, program, isProject) {
			fmt.Printf("  - %s\n", step)
		}
	}
	return nil
}

// settleRules gives the rules files their full paths, and loads them, since a hook with bad rules stops every call.
func (i *installation) settleRules() (rules.Rules, error) {
	switch {
	case i.central && len(i.Rules) > 0:
		return nil, usagef("--central gives the hook no rules of its own, so it does not go with --rules")
	case i.central:
		return nil, nil
	case len(i.Rules) == 0:
		i.Rules = []string{rules.CodingAgent}
	}
	for n, name := range i.Rules {
		if strings.HasPrefix(name, "builtin:") {
			continue
		}
		path, err := config.ExpandPath("--rules", name)
		if err != nil {
			return nil, err
		}
		if i.Rules[n], err = filepath.Abs(path); err != nil {
			return nil, err
		}
	}
	return loadRules(i.Rules)
}

func (i *installation) printEffect(loaded rules.Rules) {
	if i.central {
		fmt.Println("The hook has no rules of its own.")
	} else {
		fmt.Printf("It decides by %s. A call that no rule fits runs unchecked.\n", describeRules(i.Rules, loaded))
	}
	if slices.Contains(i.Rules, rules.CodingAgent) {
		fmt.Println("The built-in rules check what reaches past the checkout or cannot be undone, such as pushes, publishing,\n" +
			"and changes to clusters, clouds and databases. `sidesign rules try COMMAND` shows what happens to a command.")
	}
	if i.Sandbox {
		fmt.Println("With --sandbox, an offline stand-in gives the verdicts, and nothing goes to Achromat.")
	} else {
		fmt.Println("Each checked command goes to Achromat, with the secrets that sidesign finds masked. Achromat keeps it for ever.")
	}
	if i.Observe {
		fmt.Println("With --observe, the hook stops nothing.")
	}
}

func describeRules(names []string, loaded rules.Rules) string {
	count := fmt.Sprintf("%d rules", len(loaded))
	if len(loaded) == 1 {
		count = "1 rule"
	}
	return count + " from " + strings.Join(names, " and ")
}

func (i *installation) stepsLeft(file install.File, program string, isProject bool) (steps []string) {
	for _, hook := range file.Find() {
		for _, fault := range hook.Faults {
			steps = append(steps, strings.ToUpper(fault[:1])+fault[1:]+".")
		}
	}
	if i.central {
		steps = append(steps, "Start the agent under `sidesign run`, or with SIDESIGN_SIDECAR_URL, and give that sidesign rules. "+
			"A hook that finds no rules fails.")
	}
	if strings.HasPrefix(program, filepath.Clean(os.TempDir())+string(filepath.Separator)) {
		steps = append(steps, "Move sidesign out of the temporary directory and install again. A hook whose program is gone fails.")
	}
	if isProject {
		steps = append(steps, "Keep the hook out of version control, unless its paths are right on every machine.")
	}
	if isProject && (file.Host == hosts.Claude || file.Host == hosts.Gemini) {
		steps = append(steps, fmt.Sprintf("Start %s in this directory, since it misses the hook when it starts in a subdirectory. "+
			"Install without --project to cover those too.", file.Host))
	}
	if file.Host == hosts.Gemini || isProject && file.Host != hosts.OpenCode {
		steps = append(steps, "Trust the folder when the agent asks, since it runs the hook only in one that you trust.")
	}
	return append(steps, fmt.Sprintf("Restart %s if it is running. `sidesign decisions --stopped` then shows what was stopped.", file.Host))
}

func uninstallCommand() *cobra.Command {
	return hostCommand("uninstall", "Remove the hook that install added", func(file install.File, _ bool) error {
		switch changed, err := file.Uninstall(); {
		case err != nil:
			return err
		case !changed:
			fmt.Printf("%s has no hook that install added.\n", file.Path)
		default:
			fmt.Printf("The hook is removed from %s.\n", file.Path)
			if _, err := os.Stat(file.Path); err == nil && file.Host == hosts.Codex {
				fmt.Println("Codex knows a hook by its place in the file, so look in /hooks that it still trusts your others.")
			}
		}
		return nil
	})
}
