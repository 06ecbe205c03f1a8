package cli

import (
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"sidesign/config"
	"sidesign/internal/app"
	"sidesign/internal/guard"
	"sidesign/internal/guard/hook"
	"sidesign/internal/guard/hosts"
	"sidesign/internal/guard/rules"
	"sidesign/internal/screen"
)

func (p *program) hookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "hook [--rules FILE]", Short: "Decide the tool call on standard input, as a coding agent's pre-tool hook", Args: noArgs,
	}
	f, h := p.offerRules(cmd), &hook.Hook{In: os.Stdin, Out: os.Stdout, Messages: p.stderr}
	cmd.Flags().DurationVar(&h.Timeout, "timeout", 40*time.Second, "block the call after this long; keep it under the host's own limit")
	cmd.Flags().BoolVar(&h.DryRun, "dry-run", false, "print the rule and what would leave, and send nothing")
	cmd.Flags().Func("host", "read and answer as `HOST` does: claude, codex, copilot, gemini or opencode", func(name string) (err error) {
		h.Host, err = hosts.Named(name)
		return err
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		h.Observe, h.Process = f.observe, &hookProcess{program: p, flags: f}
		return exitCode(h.Run(cmd.Context()))
	}
	cmd.AddCommand(p.installCommands()...)
	onlyObserves := func(args []string) bool {
		return f.observe || !cmd.Flags().Changed("observe") && slices.Contains(args, "--observe")
	}
	return p.declare(cmd, behaviour{signals: noSignalKills, neverFails: onlyObserves})
}

// A hookProcess gives a hook the parts of the program, each when it is first needed.
type hookProcess struct {
	*program
	flags     *guardFlags
	isCentral bool // it has no rules of its own
}

// Rules implements [hook.Process].
func (h *hookProcess) Rules() (own rules.Rules, areCentral bool, err error) {
	own, h.isCentral, err = h.flags.loadRules(h.settings)
	return own, h.isCentral, err
}

func (h *hookProcess) settings() (app.Settings, error) {
	purpose := config.Hook
	if h.flags.observe {
		purpose = config.Guard // It logs.
	}
	s, err := h.load(purpose)
	s.KeepsJournal = true
	return s, err
}

// Screen implements [hook.Process].
func (h *hookProcess) Screen() (*screen.Screen, error) {
	s, err := h.settings()
	if err != nil {
		return nil, err
	}
	return s.LoadScreen()
}

// Local implements [hook.Process].
func (h *hookProcess) Local() (guard.Decider, error) {
	s, err := h.settings()
	if err != nil {
		return nil, err
	}
	return app.LocalGuard(s)
}

// Open implements [hook.Process].
func (h *hookProcess) Open(patience time.Duration) (guard.Decider, io.Closer, error) {
	s, err := h.settings()
	if err != nil {
		return nil, nil, err
	}
	s.MakesOneCall, s.UpstreamTimeout, s.ShutdownTimeout = true, min(s.UpstreamTimeout, patience), 0
	return app.OpenGuard(s, h.isCentral)
}
