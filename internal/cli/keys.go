package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sidesign/config"
	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/app"
	"sidesign/internal/keys/ca"
	"sidesign/internal/keys/state"
)

func (p *program) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "init", Short: "Create what the state directory lacks, and change nothing that it has", Args: noArgs,
	}
	withAIgent := cmd.Flags().Bool("aigent", false, "also get AIgent Sphere's key")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		purpose := config.Init
		if *withAIgent {
			purpose = config.InitWithAIgent
		}
		return p.withState(purpose, func(ctx context.Context, a *app.App, dir state.Dir) error {
			if err := initAchromat(a); err != nil {
				return err
			}
			if err := initCA(a, dir); err != nil || !*withAIgent {
				return err
			}
			return initAIgent(ctx, a)
		})(cmd, args)
	}
	return cmd
}

// withState returns the work of a command on the state directory.
func (p *program) withState(purpose config.Purpose, work func(context.Context, *app.App, state.Dir) error) action {
	return p.with(purpose, func(ctx context.Context, s app.Settings, _ []string) error {
		a := app.New(s)
		defer a.Close()
		dir, err := a.State()
		if err != nil {
			return err
		}
		return work(ctx, a, dir)
	})
}

func initAchromat(a *app.App) error {
	if a.Mode == config.Relay || a.Achromat == nil {
		return nil
	}
	source, err := a.AchromatKey()
	if source.Agent != nil {
		printField("Achromat key", "in ssh-agent, as "+source.Path+" names it")
		return nil
	}
	if err := cmp.Or(err, source.Ensure(a.Log)); err != nil {
		return err
	}
	key, err := source.Read()
	if err == nil {
		printField("Achromat key", source.Path)
		printField("Public key", key.PublicKey())
	}
	return err
}

func initCA(a *app.App, dir state.Dir) error {
	authority, err := a.OpenCA()
	if err != nil {
		return err
	}
	if err := authority.Check(a.Hosts()); err != nil {
		a.Log.Warn(err.Error())
	}
	printField("Proxy CA", dir.Path(ca.CertFile))
	return nil
}

func initAIgent(ctx context.Context, a *app.App) error {
	if a.KeepsAIgentKey() {
		if _, err := a.NewIssuer().Obtain(ctx); err != nil {
			return fmt.Errorf("cannot get an AIgent key: %w", err)
		}
	}
	_, err := aigent.ReadKey(a.AIgentKeyPath())
	if err == nil {
		printField("AIgent key", a.AIgentKeyPath())
	}
	return err
}

func (p *program) rotateCommand() *cobra.Command {
	rotation := func(name, short string, purpose config.Purpose,
		rotate func(context.Context, *app.App, state.Dir) error) *cobra.Command {
		return &cobra.Command{Use: name, Short: short, Args: noArgs,
			RunE: p.withState(purpose, func(ctx context.Context, a *app.App, dir state.Dir) error {
				if err := dir.CheckCreate(); err != nil {
					return fmt.Errorf("cannot save a new key: %w; rotate in a writable copy of the state directory", err)
				}
				return rotate(ctx, a, dir)
			}),
		}
	}
	return group("rotate", "Get a new key, and keep the old one under another name",
		rotation(achromat.Name, "Register a new Achromat key", config.RotateAchromat, rotateAchromat),
		rotation(aigent.Name, "Get a new key from AIgent Sphere", config.RotateAIgent, rotateAIgent))
}

func rotateAchromat(ctx context.Context, a *app.App, dir state.Dir) error {
	key, kept, err := a.NewKeeper().Rotate(ctx, dir)
	if err == nil {
		printField("Achromat key", dir.Path(achromat.KeyFile))
		printField("Public key", key.PublicKey())
	}
	printField("Old key", kept)
	return err
}

func rotateAIgent(ctx context.Context, a *app.App, dir state.Dir) error {
	kept, err := a.NewIssuer().Rotate(ctx)
	if err != nil {
		return fmt.Errorf("cannot get a new AIgent key: %w", err)
	}
	printField("AIgent key", dir.Path(aigent.KeyFile))
	printField("Old key", kept)
	return nil
}

func (p *program) keysCommand() *cobra.Command {
	return &cobra.Command{
		Use: "keys [DIR...]", Short: "Print every public key that the Achromat identity has had",
		Long: "Print the Achromat identity's public key, and those retired in the state directory, in each DIR or below them.",
		RunE: p.with(config.Read, listKeys),
	}
}

func listKeys(_ context.Context, s app.Settings, dirs []string) error {
	a := app.New(s)
	defer a.Close()
	source, err := a.AchromatKey()
	if err != nil {
		return err
	}
	current, err := source.Read()
	if err != nil {
		return err
	}
	list := current.PublicKey() + "  current\n"
	if _, err := os.Stat(s.StateDir); err == nil {
		dirs = append(dirs, s.StateDir)
	}
	for _, dir := range dirs {
		retired, err := state.Dir(dir).Retired(achromat.KeyFile)
		if err != nil {
			return err
		}
		for _, file := range retired {
			key, err := achromat.ReadKey(file.Path, s.KeyPassphraseFile)
			if err != nil {
				return err
			}
			if !strings.Contains(list, key.PublicKey()) { // A mounted Secret has each file twice.
				list += key.PublicKey() + "  retired " + file.At.Format(time.RFC3339) + "\n"
			}
		}
	}
	_, err = fmt.Print(list)
	return err
}

// printField prints nothing for an empty value.
func printField(label, value string) {
	if value != "" {
		fmt.Printf("%-13s %s\n", label, value)
	}
}
