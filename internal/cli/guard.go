package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"sidesign/config"
	"sidesign/internal/app"
	"sidesign/internal/guard/rules"
	"sidesign/internal/guard/wrapper"
	"sidesign/internal/supervise"
)

// guardFlags are those that guard and hook have in common.
type guardFlags struct {
	rules   []string
	observe bool
}

func (p *program) offerRules(cmd *cobra.Command) *guardFlags {
	var f guardFlags
	cmd.Flags().StringArrayVar(&f.rules, "rules", nil, "a TOML `FILE` of rules, or builtin:coding-agent; repeat it to add more")
	cmd.Flags().BoolVar(&f.observe, "observe", false, "decide and log, and stop nothing")
	p.offerSandbox(cmd)
	return &f
}

// loadRules returns the command's own rules. If it names none, there must be a sidecar to decide each call.
// The settings are read only then, since most of a hook's calls need none.
func (f *guardFlags) loadRules(settings func() (app.Settings, error)) (own rules.Rules, areCentral bool, err error) {
	if names, err := config.RulesFiles(f.rules); err != nil || names != nil {
		own, err = loadRules(f.rules)
		return own, false, err
	}
	s, err := settings()
	switch {
	case err != nil:
		return nil, false, err
	case s.UsesSidecar:
		return nil, true, nil
	case s.SidecarShunnedFor != "":
		return nil, false, usagef("there are no rules, and the sidecar is not used because of %s; leave that out, or give --rules FILE",
			s.SidecarShunnedFor)
	}
	return nil, false, usagef("there are no rules, and no sidecar to decide; give --rules FILE or --rules %s, "+
		"or set SIDESIGN_RULES_FILE or SIDESIGN_SIDECAR_URL", rules.CodingAgent)
}

func (p *program) guardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "guard [--rules FILE] [flags] -- COMMAND", Short: "Wrap an MCP server, so that its tools run only on a verified ALLOW",
		Example: "  sidesign guard --rules rules.toml -- npx my-mcp-server", Args: needsCommand,
	}
	cmd.Flags().SetInterspersed(false)
	f := p.offerRules(cmd)
	cmd.RunE = p.with(config.Guard, func(ctx context.Context, s app.Settings, args []string) error {
		own, areCentral, err := f.loadRules(func() (app.Settings, error) { return s, nil })
		if err != nil {
			return err
		}
		w := &wrapper.Wrapper{Rules: own, Central: areCentral, Observe: f.observe, Log: s.Log, ToClient: os.Stdout}
		return p.endAs(wrapServer(ctx, s, w, args))
	})
	return p.declare(cmd, behaviour{signals: signalsAreTheChilds})
}

// wrapServer runs an MCP server behind w, with a guard that lasts as long as the server does.
func wrapServer(ctx context.Context, s app.Settings, w *wrapper.Wrapper, args []string) (_ supervise.Exit, err error) {
	server, err := supervise.Prepare(args) // First, so that a mistyped command costs no registration.
	if err != nil {
		return supervise.Exit{}, err
	}
	s.KeepsJournal = true
	g, process, err := app.OpenGuard(s, w.Central)
	if err != nil {
		return supervise.Exit{}, err
	}
	defer func() { err = errors.Join(err, process.Close()) }()
	w.Guard = g
	w.Directory, _ = os.Getwd() // The journal can do without.
	return w.Run(ctx, server, supervise.WithoutSecrets(!s.HasDefaultKeys))
}
