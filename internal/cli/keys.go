package cli

import (
	"context"
	"fmt"

	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/app"
	"sidesign/internal/ca"
)

// init creates what the state directory lacks, and changes nothing that it has.
func (c *command) init(ctx context.Context) error {
	withAIgent := c.flags.Bool("aigent", false, "")
	if err := c.parse(0); err != nil {
		return err
	}
	s, err := c.load(func(s *app.Settings) error { return s.CheckInit(*withAIgent) })
	if err != nil {
		return err
	}
	dir, err := s.State()
	if err != nil {
		return err
	}

	switch {
	case s.IsRelay() || !s.IsOn(achromat.Name):
	case s.SSHAgentKeyFile != "":
		printField("Achromat key", "in ssh-agent, as "+s.SSHAgentKeyFile+" names it")
	default:
		path, err := s.EnsureAchromatKey()
		if err != nil {
			return err
		}
		key, err := achromat.ReadKey(path, s.KeyPassphraseFile)
		if err != nil {
			return err
		}
		printField("Achromat key", path)
		printField("Public key", key.PublicKey())
	}
	if _, err := s.OpenCA(); err != nil {
		return err
	}
	printField("Proxy CA", dir.Path(ca.CertFile))
	if *withAIgent {
		path, err := s.EnsureAIgentKey(ctx)
		if err != nil {
			return err
		}
		printField("AIgent key", path)
	}
	return nil
}

func (c *command) rotate(ctx context.Context) error {
	if err := c.parse(1); err != nil {
		return err
	}
	name := c.flags.Arg(0)
	if name != achromat.Name && name != aigent.Name {
		return usagef("rotate needs achromat or aigent")
	}
	s, err := c.load(func(s *app.Settings) error { return s.CheckRotation(name) })
	if err != nil {
		return err
	}
	label, rotate := "Achromat key", s.RotateAchromat
	if name == aigent.Name {
		label, rotate = "AIgent key", s.RotateAIgent
	}
	done, err := rotate(ctx)
	printField(label, done.Path)
	printField("Public key", done.PublicKey)
	printField("Old key", done.OldPath)
	return err
}

// printField prints nothing for an empty value.
func printField(label, value string) {
	if value != "" {
		fmt.Printf("%-13s %s\n", label, value)
	}
}
