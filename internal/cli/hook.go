package cli

import (
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"sidesign/config"
	"sidesign/internal/app"
	"sidesign/internal/app/setup"
	"sidesign/internal/guard"
	"sidesign/internal/guard/hook"
	"sidesign/internal/guard/rules"
	"sidesign/internal/screen"
)

func (p *program) hookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "hook --rules FILE", Short: "Decide the tool call on standard input, as a coding agent's pre-tool hook", Args: noArgs,
	}
	f, h := p.offerRules(cmd), &hook.Hook{In: os.Stdin, Out: os.Stdout, Messages: p.stderr}
	cmd.Flags().DurationVar(&h.Timeout, "timeout", 40*time.Second, "block the call after this long; keep it under the host's own limit")
	cmd.Flags().BoolVar(&h.DryRun, "dry-run", false, "print the rule and what would leave, and send nothing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		h.Observe, h.Process = f.observe, &hookProcess{program: p, flags: f}
		return exitCode(h.Run(cmd.Context()))
	}
	onlyObserves := func(args []string) bool {
		return f.observe || !cmd.Flags().Changed("observe") && slices.Contains(args, "--observe")
	}
	return p.declare(cmd, behaviour{signals: noSignalKills, neverFails: onlyObserves})
}

// A hookProcess gives a hook the parts of the program, each when it is first needed.
type hookProcess struct {
	*program
	flags    *guardFlags
	settings app.Settings
}

// Load implements [hook.Process].
func (h *hookProcess) Load() (_ rules.Rules, err error) {
	purpose := config.Hook
	if h.flags.observe {
		purpose = config.Guard // It logs.
	}
	loaded, rulesErr := h.flags.read()
	h.settings, err = h.load(purpose)
	return loaded, errors.Join(rulesErr, err)
}

// Screen implements [hook.Process].
func (h *hookProcess) Screen() (*screen.Screen, error) {
	inputs := setup.NewInputs(h.settings.Plan, nil, h.settings.Log)
	return inputs.Screen, inputs.LoadPatterns()
}

// Open implements [hook.Process].
func (h *hookProcess) Open(patience time.Duration) (*guard.Guard, io.Closer, error) {
	s := h.settings
	s.MakesOneCall, s.UpstreamTimeout, s.ShutdownTimeout = true, min(s.UpstreamTimeout, patience), 0
	a, err := app.Open(s)
	if err != nil {
		return nil, nil, err
	}
	return a.Guard, a, nil
}
