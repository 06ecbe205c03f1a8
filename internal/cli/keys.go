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
	"sidesign/internal/keys"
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
		return p.withState(purpose, func(ctx context.Context, k keyWork) error {
			if err := initAchromat(k); err != nil {
				return err
			}
			if err := initCA(k); err != nil || !*withAIgent {
				return err
			}
			return initAIgent(ctx, k)
		})(cmd, args)
	}
	return cmd
}

// A keyWork is what a command on the state directory works with.
type keyWork struct {
	app.Settings
	home *keys.Home
	dir  state.Dir
}

// withState returns the work of a command on the state directory.
func (p *program) withState(purpose config.Purpose, work func(context.Context, keyWork) error) action {
	return p.with(purpose, func(ctx context.Context, s app.Settings, _ []string) error {
		home := keys.NewHomeBesideProxy(ctx, s.Plan.Plan, s.Version, s.Log)
		defer home.Close()
		stateDir, err := home.Dir()
		if err != nil {
			return err
		}
		return work(ctx, keyWork{s, home, stateDir})
	})
}

func initAchromat(k keyWork) error {
	if k.Mode == config.Relay || k.Achromat == nil {
		return nil
	}
	source, err := k.home.AchromatKey()
	if source.Agent != nil {
		printField("Achromat key", "in ssh-agent, as "+source.Path+" names it")
		return nil
	}
	if err := cmp.Or(err, source.Ensure(k.Log)); err != nil {
		return err
	}
	key, err := source.Read()
	if err == nil {
		printField("Achromat key", source.Path)
		printField("Public key", key.PublicKey())
	}
	return err
}

func initCA(k keyWork) error {
	authority, err := k.home.OpenCA(k.Services().Hosts())
	if err != nil {
		return err
	}
	if err := authority.Check(k.Services().Hosts()); err != nil {
		k.Log.Warn(err.Error())
	}
	printField("Proxy CA", k.dir.Path(ca.CertFile))
	return nil
}

func initAIgent(ctx context.Context, k keyWork) error {
	if k.KeepsAIgentKey() {
		if _, err := k.home.NewKeyFetcher().Obtain(ctx); err != nil {
			return fmt.Errorf("cannot get an AIgent key: %w", err)
		}
	}
	_, err := aigent.ReadKey(k.home.AIgentKeyPath())
	if err == nil {
		printField("AIgent key", k.home.AIgentKeyPath())
	}
	return err
}

func (p *program) rotateCommand() *cobra.Command {
	rotation := func(name, short string, purpose config.Purpose,
		rotate func(context.Context, keyWork) error) *cobra.Command {
		return &cobra.Command{Use: name, Short: short, Args: noArgs,
			RunE: p.withState(purpose, func(ctx context.Context, k keyWork) error {
				if err := k.dir.CheckCreate(); err != nil {
					return fmt.Errorf("cannot save a new key: %w; rotate in a writable copy of the state directory", err)
				}
				return rotate(ctx, k)
			}),
		}
	}
	return group("rotate", "Get a new key, and keep the old one under another name",
		rotation(achromat.Name, "Register a new Achromat key", config.RotateAchromat, rotateAchromat),
		rotation(aigent.Name, "Get a new key from AIgent Sphere", config.RotateAIgent, rotateAIgent))
}

func rotateAchromat(ctx context.Context, k keyWork) error {
	key, kept, err := k.home.NewKeeper().Rotate(ctx, k.dir)
	if err == nil {
		printField("Achromat key", k.dir.Path(achromat.KeyFile))
		printField("Public key", key.PublicKey())
	}
	printField("Old key", kept)
	return err
}

func rotateAIgent(ctx context.Context, k keyWork) error {
	kept, err := k.home.NewKeyFetcher().Rotate(ctx)
	if err != nil {
		return fmt.Errorf("cannot get a new AIgent key: %w", err)
	}
	printField("AIgent key", k.dir.Path(aigent.KeyFile))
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

func listKeys(ctx context.Context, s app.Settings, dirs []string) error {
	home := keys.NewHomeBesideProxy(ctx, s.Plan.Plan, s.Version, s.Log)
	defer home.Close()
	source, err := home.AchromatKey()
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
