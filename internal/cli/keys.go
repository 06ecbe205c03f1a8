package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"

	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/ca"
	"sidesign/internal/egress"
	"sidesign/internal/state"
)

// init creates what the state directory lacks, and changes nothing that it has.
func (c *command) init(ctx context.Context) error {
	withAIgent := c.flags.Bool("aigent", false, "")
	if err := c.parse(0); err != nil {
		return err
	}
	s, err := load(func(s *settings) error {
		if *withAIgent && s.AIgentURL == "" {
			return errors.New("SIDESIGN_AIGENT_URL: is off, so --aigent has nobody to ask")
		}
		return s.checkKeyFiles()
	})
	if err != nil {
		return err
	}
	dir, err := s.stateDir()
	if err != nil {
		return err
	}

	if s.AchromatURL != "" {
		path, err := s.ensureAchromatKey()
		if err != nil {
			return err
		}
		key, err := achromat.ReadKey(path, s.KeyPassphraseFile)
		if err != nil {
			return err
		}
		fmt.Printf("Achromat key  %s\nPublic key    %s\n", path, key.PublicKey())
	}
	if _, err := s.openCA(); err != nil {
		return err
	}
	fmt.Printf("Proxy CA      %s\n", dir.Path(ca.CertFile))
	if !*withAIgent {
		return nil
	}
	if s.AIgentKeyFile == "" {
		if _, err := s.newIssuer(dir, s.commandTransport(ctx)).Obtain(ctx); err != nil {
			return fmt.Errorf("cannot get an AIgent key: %w", err)
		}
	}
	path := cmp.Or(s.AIgentKeyFile, dir.Path(aigent.KeyFile))
	if _, err := aigent.ReadKey(path); err != nil {
		return err
	}
	fmt.Printf("AIgent key    %s\n", path)
	return nil
}

func (c *command) rotate(ctx context.Context) error {
	if err := c.parse(1); err != nil {
		return err
	}
	service := c.flags.Arg(0)
	file, ok := map[string]string{"achromat": achromat.KeyFile, "aigent": aigent.KeyFile}[service]
	if !ok {
		return usagef("rotate needs achromat or aigent")
	}
	s, err := load(func(s *settings) error {
		if service == "achromat" {
			return checkRotation("SIDESIGN_ACHROMAT_URL", s.AchromatURL, "ACHROMAT_AGENT_KEY_FILE", s.AchromatKeyFile)
		}
		return checkRotation("SIDESIGN_AIGENT_URL", s.AIgentURL, "SIDESIGN_AIGENT_KEY_FILE", s.AIgentKeyFile)
	})
	if err != nil {
		return err
	}
	dir, err := s.stateDir()
	if err != nil {
		return err
	}
	// A mistyped directory must not spend one of the day's few keys.
	if err := checkFile("SIDESIGN_STATE_DIR", dir.Path(file), "name the directory whose key is to be replaced, or make a first key with `sidesign init`"); err != nil {
		return usageError{err}
	}
	kept, err := s.rotateKey(ctx, service, dir)
	if kept != "" {
		fmt.Printf("Old key       %s\n", kept)
	}
	return err
}

func checkRotation(urlVariable, url, fileVariable, file string) error {
	switch {
	case url == "":
		return fmt.Errorf("%s: is off, so there is nobody to get a key from", urlVariable)
	case file != "":
		return fmt.Errorf("%s: names a key that is yours to replace; unset it to rotate the state directory's key, then copy that to %s", fileVariable, file)
	}
	return nil
}

func (s *settings) rotateKey(ctx context.Context, service string, dir state.Dir) (kept string, err error) {
	transport := s.commandTransport(ctx)
	if service == "aigent" {
		if kept, err = s.newIssuer(dir, transport).Rotate(ctx); err != nil {
			return "", fmt.Errorf("cannot get a new AIgent key: %w", err)
		}
		fmt.Printf("AIgent key    %s\n", dir.Path(aigent.KeyFile))
		return kept, nil
	}
	key, kept, err := s.newAchromat(transport).Rotate(ctx, dir)
	if err == nil {
		fmt.Printf("Achromat key  %s\nPublic key    %s\n", dir.Path(achromat.KeyFile), key.PublicKey())
	}
	return kept, err
}

// commandTransport is for a command that runs beside a proxy. It must not go
// through that proxy, which would answer for its own key instead of the new one.
func (s *settings) commandTransport(ctx context.Context) *http.Transport {
	var siblings egress.Listeners
	if addr, err := net.ResolveTCPAddr("tcp", s.Listen); err == nil {
		if addr.IP == nil {
			addr.IP = net.IPv6unspecified
		}
		siblings = append(siblings, addr.AddrPort())
	}
	return egress.Transport(ctx, nil, siblings, s.log)
}
