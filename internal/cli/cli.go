// Package cli reads the command line and prints.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"sidesign/config"
	"sidesign/internal/app"
	"sidesign/internal/app/setup"
	"sidesign/internal/observe/logging"
)

// A usageError is a fault in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// An exitCode ends a command that has said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// A program is one invocation of sidesign.
type program struct {
	version string
	stderr  *logging.Queue
	began   bool // the command line has been accepted

	sandboxed, quotas bool // see offerSandbox
	behaviours        map[*cobra.Command]behaviour
}

// A behaviour is how a command differs from the usual when it is signalled or fails.
type behaviour struct {
	signals signalStyle
	// neverFails, if set, reports whether a command line, which may not have parsed, must end with 0 all the same.
	neverFails func(args []string) bool
}

// declare gives a command its behaviour.
func (p *program) declare(cmd *cobra.Command, b behaviour) *cobra.Command {
	p.behaviours[cmd] = b
	return cmd
}

// Main runs the command in args until it is done, ctx ends or a signal stops it,
// and returns the exit code. It takes over the process's signals.
func Main(ctx context.Context, version string, args []string) int {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		version = cmp.Or(version, info.Main.Version)
	}
	p := &program{version: cmp.Or(version, "devel"), stderr: logging.NewQueue(os.Stderr), behaviours: map[*cobra.Command]behaviour{}}
	defer p.stderr.Flush()
	root := p.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	isUsage := !p.began || cmd.ValidateRequiredFlags() != nil || errors.As(err, new(usageError))
	if isUsage {
		err = fmt.Errorf("%s\nsee %s --help", strings.TrimSpace(err.Error()), cmd.CommandPath())
	}
	for line := range strings.SplitSeq(strings.ReplaceAll(err.Error(), "\n\n", "\n"), "\n") {
		fmt.Fprintln(p.stderr, "sidesign:", line)
	}
	switch {
	case p.behaviours[cmd].neverFails != nil && p.behaviours[cmd].neverFails(args):
		return 0
	case isUsage || errors.As(err, new(config.SettingError)):
		return 2
	}
	return 1
}

func (p *program) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := p.serveCommand() // With no command, it serves.
	root.Use, root.Args, root.SilenceErrors, root.SilenceUsage = "sidesign", nil, true, true
	root.Long = "sidesign signs agents' plain HTTP requests for Achromat MOM and AIgent Sphere. With no command, it serves."
	serve, version := root.RunE, root.Flags().Bool("version", false, "print the version")
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if *version {
			return p.printVersion(cmd, args)
		}
		return serve(cmd, args)
	}
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if p.quotas && !p.sandboxed {
			return errors.New("--quotas goes with --sandbox, since the real services keep their own")
		}
		p.began = true
		cmd.SetContext(p.catchSignals(cmd.Context(), p.behaviours[cmd].signals))
		return nil
	}
	help := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if help(cmd, args); cmd == root {
			fmt.Print("\nSettings are environment variables:\n", config.Help())
		}
	})
	root.AddCommand(
		p.serveCommand(), p.runCommand(), p.mcpCommand(), p.guardCommand(), p.hookCommand(), p.rulesCommand(),
		p.demoCommand(), p.sandboxCommand(),
		p.initCommand(), p.doctorCommand(), p.statusCommand(), p.rotateCommand(), p.keysCommand(),
		p.clientCommand(), p.auditCommand(), p.decisionsCommand(),
		&cobra.Command{Use: "version", Short: "Print the version", Args: noArgs, RunE: p.printVersion},
	)
	return root
}

func (p *program) printVersion(*cobra.Command, []string) error {
	_, err := fmt.Println("sidesign", p.version)
	return err
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, SuggestionsMinimumDistance: 2}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		var names []string
		for _, c := range commands {
			names = append(names, c.Name())
		}
		last := len(names) - 1
		message := fmt.Sprintf("%s needs %s or %s", name, strings.Join(names[:last], ", "), names[last])
		if len(args) > 0 && cmd.SuggestionsFor(args[0]) != nil {
			message += "; did you mean " + cmd.SuggestionsFor(args[0])[0] + "?"
		}
		return usageError{errors.New(message)}
	}
	cmd.AddCommand(commands...)
	return cmd
}

func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s: unexpected argument %q", cmd.Name(), args[0])
	}
	return nil
}

// needsArgs accepts from least to most arguments. A negative most allows any number.
func needsArgs(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return errors.New("usage: " + cmd.UseLine())
		}
		return nil
	}
}

// offerSandbox gives a command the flags --sandbox and --quotas, which reach the settings by themselves.
func (p *program) offerSandbox(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&p.sandboxed, "sandbox", false, "use offline services and throwaway keys")
	cmd.Flags().BoolVar(&p.quotas, "quotas", false, "give the offline services the real ones' limits")
	return cmd
}

// load resolves the environment for a purpose, and makes the log.
func (p *program) load(purpose config.Purpose) (app.Settings, error) {
	plan, err := setup.Resolve(os.Environ(), config.Command{Purpose: purpose, Sandbox: p.sandboxed, Quotas: p.quotas})
	s := app.Settings{Plan: plan, Version: p.version, Log: logging.New(p.stderr, plan.LogLevel, plan.LogFormat)}
	s.Collectors = append(s.Collectors, p.stderr.Collector())
	for _, warning := range plan.Warnings {
		s.Log.Warn(warning)
	}
	p.stderr.Flush() // They belong above whatever the command prints.
	return s, err
}

// An action is what a command does.
type action = func(*cobra.Command, []string) error

// with returns a command's work, which is given the settings for its purpose.
func (p *program) with(purpose config.Purpose, work func(context.Context, app.Settings, []string) error) action {
	return func(cmd *cobra.Command, args []string) error {
		s, err := p.load(purpose)
		if err != nil {
			return err
		}
		return work(cmd.Context(), s, args)
	}
}
