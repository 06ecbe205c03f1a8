package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"sidesign/config"
	"sidesign/internal/app"
	"sidesign/internal/guard"
)

// guardFlags are those that guard and hook have in common.
type guardFlags struct {
	rules   []string
	observe bool
}

func (p *program) offerRules(cmd *cobra.Command) *guardFlags {
	var f guardFlags
	cmd.Flags().StringArrayVar(&f.rules, "rules", nil, "a TOML `FILE` that says which calls are checked; repeat it to add more")
	cmd.Flags().BoolVar(&f.observe, "observe", false, "decide and log, and stop nothing")
	_ = cmd.MarkFlagRequired("rules") // The flag exists.
	p.offerSandbox(cmd)
	return &f
}

// read returns the rules of all the files, in order.
func (f *guardFlags) read() (all guard.Rules, _ error) {
	for _, name := range f.rules {
		path, err := config.ExpandPath("--rules", name)
		if err != nil {
			return nil, err
		}
		rules, err := guard.ReadRules(path)
		if err != nil {
			return nil, config.Fault{Err: err}
		}
		all = append(all, rules...)
	}
	return all, nil
}

func (p *program) guardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "guard --rules FILE [flags] -- COMMAND", Short: "Wrap an MCP server, so that its tools run only on a verified ALLOW",
		Example: "  sidesign guard --rules rules.toml -- npx my-mcp-server", Args: needsCommand,
	}
	cmd.Flags().SetInterspersed(false)
	f := p.offerRules(cmd)
	cmd.RunE = p.with(config.Guard, func(ctx context.Context, s app.Settings, args []string) error {
		rules, err := f.read()
		if err != nil {
			return err
		}
		return p.endAs(app.WrapServer(ctx, s, &guard.Wrapper{Rules: rules, Observe: f.observe, Log: s.Log, ToClient: os.Stdout}, args))
	})
	return cmd
}

// blockingExit is the one exit code by which a hook stops a call. After any other, a host runs it.
const blockingExit = exitCode(2)

// A hook decides the one call on standard input.
type hook struct {
	*program
	*guardFlags
	timeout time.Duration
	dryRun  bool
}

func (p *program) hookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "hook --rules FILE", Short: "Decide the tool call on standard input, as a coding agent's pre-tool hook", Args: noArgs,
	}
	h := &hook{program: p, guardFlags: p.offerRules(cmd)}
	cmd.Flags().DurationVar(&h.timeout, "timeout", 40*time.Second, "block the call after this long; keep it under the host's own limit")
	cmd.Flags().BoolVar(&h.dryRun, "dry-run", false, "print the rule and what would leave, and send nothing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return h.run(cmd.Context()) }
	return cmd
}

// onlyObserves reports whether a command line, which may not have parsed, is that of a hook that must stop nothing.
func onlyObserves(cmd *cobra.Command, args []string) bool {
	if cmd.Name() != "hook" {
		return false
	}
	observe := cmd.Flags().Lookup("observe")
	return observe.Value.String() == "true" || !observe.Changed && slices.Contains(args, "--observe")
}

// run fails closed, unless it only observes. A panic needs no handling for that, since Go's runtime exits with 2.
func (h *hook) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, h.timeout, fmt.Errorf("there was no decision within %s", h.timeout))
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- h.decide(ctx) }()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case err = <-done: // The audit file has its record.
		case <-time.After(2 * time.Second):
		}
		if !errors.Is(err, blockingExit) {
			err = context.Cause(ctx)
		}
	}
	switch {
	case err == nil:
		return nil
	case h.observe:
		fmt.Fprintf(h.stderr, "sidesign's hook failed, and stops nothing because of --observe: %v\n", err)
		return nil
	case !errors.Is(err, blockingExit):
		fmt.Fprintf(h.stderr, "This tool call has not run, because sidesign's hook failed: %v\n"+
			"Do not work around it. Tell the user.\n", err)
	}
	return blockingExit
}

func (h *hook) decide(ctx context.Context) error {
	call, inputErr := guard.ReadHookInput(os.Stdin)
	rules, rulesErr := h.read()
	purpose := config.Hook
	if h.observe {
		purpose = config.Guard // It logs.
	}
	s, settingsErr := h.load(purpose)
	if err := errors.Join(inputErr, rulesErr, settingsErr); err != nil {
		return err
	}
	choice := rules.For(call)
	switch {
	case h.dryRun:
		return preview(s, choice)
	case choice == nil:
		return nil
	}
	// Achromat's silence must become a decision while there is time for one, and a stop must not wait.
	s.ChecksKeyLazily, s.UpstreamTimeout, s.ShutdownTimeout = true, min(s.UpstreamTimeout, h.timeout*7/8), 0
	a, err := app.Open(s)
	if err != nil {
		return err
	}
	closeApp := sync.OnceFunc(func() { _ = a.Close() })
	defer closeApp()
	context.AfterFunc(ctx, closeApp) // It cuts an audited calibration, which is then recorded as interrupted.
	d, mayRun := choice.Decide(ctx, a)
	if mayRun || h.observe {
		return nil
	}
	if ctx.Err() != nil && d.Answer != guard.Block {
		return context.Cause(ctx)
	}
	fmt.Fprintln(h.stderr, d.Message)
	return blockingExit
}

func preview(s app.Settings, choice *guard.Choice) error {
	if choice == nil {
		fmt.Println("No rule fits. The call would run, and nothing of it would leave.")
		return nil
	}
	a := app.New(s)
	defer a.Close()
	screen, err := a.LoadScreen()
	if err == nil {
		fmt.Println(choice.Preview(screen))
	}
	return err
}
