package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"sidesign/config"
	"sidesign/internal/app"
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

func (p *program) guardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "guard --rules FILE [flags] -- COMMAND", Short: "Wrap an MCP server, so that its tools run only on a verified ALLOW",
		Example: "  sidesign guard --rules rules.toml -- npx my-mcp-server", Args: needsCommand,
	}
	cmd.Flags().SetInterspersed(false)
	f := p.offerRules(cmd)
	cmd.RunE = p.with(config.Guard, func(ctx context.Context, s app.Settings, args []string) error {
		rules, err := loadRules(f.rules)
		if err != nil {
			return err
		}
		return p.endAs(wrapServer(ctx, s, &wrapper.Wrapper{Rules: rules, Observe: f.observe, Log: s.Log, ToClient: os.Stdout}, args))
	})
	return p.declare(cmd, behaviour{signals: signalsAreTheChilds})
}

// wrapServer runs an MCP server behind w, with an App that lasts as long as the server does.
func wrapServer(ctx context.Context, s app.Settings, w *wrapper.Wrapper, args []string) (_ supervise.Exit, err error) {
	server, err := supervise.Prepare(args) // First, so that a mistyped command costs no registration.
	if err != nil {
		return supervise.Exit{}, err
	}
	s.KeepsJournal = true
	a, err := app.Open(s)
	if err != nil {
		return supervise.Exit{}, err
	}
	defer func() { err = errors.Join(err, a.Close()) }()
	w.Guard = a.Guard
	w.Directory, _ = os.Getwd() // The journal can do without.
	return w.Run(ctx, server, supervise.WithoutSecrets(!s.HasDefaultKeys))
}
