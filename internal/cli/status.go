package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"sidesign/internal/admin"
	"sidesign/internal/app"
	"sidesign/internal/relay"
	"sidesign/internal/service"
)

func (c *command) status(ctx context.Context) error {
	asJSON, live := c.flags.Bool("json", false, ""), c.flags.Bool("live", false, "")
	wait := c.flags.Duration("wait", 0, "")
	if err := c.parse(0); err != nil {
		return err
	}
	s, err := c.load(func(s *app.Settings) error {
		if s.AdminListen == "" {
			return errors.New("SIDESIGN_ADMIN_LISTEN: is off, so there is nowhere to ask; give the proxy an admin address")
		}
		return nil
	})
	if err != nil {
		return err
	}

	for deadline := time.Now().Add(*wait); ; time.Sleep(100 * time.Millisecond) {
		raw, status, err := admin.Fetch(ctx, s.AdminListen)
		good := err == nil && (*live || isConfirmed(status))
		switch {
		case !good && time.Now().Before(deadline) && ctx.Err() == nil:
			continue
		case err != nil:
			return fmt.Errorf("no sidesign answers at %s (%w); start one, or set SIDESIGN_ADMIN_LISTEN to its admin address", s.AdminListen, err)
		case *asJSON:
			fmt.Printf("%s", raw)
		default:
			printStatus(os.Stdout, status)
		}
		if !good {
			return exitCode(1)
		}
		return nil
	}
}

// isConfirmed judges a proxy without Achromat by the little that is known of its
// other key, which is not fetched or tried until an agent needs it. A relay
// is judged likewise, by its last exchange with the signer.
func isConfirmed(status admin.Status) bool {
	if status.Signer != nil {
		return status.Signer.State == relay.Confirmed || status.Signer.State == relay.Unconfirmed
	}
	if status.Achromat != nil {
		return status.Achromat.State == service.Confirmed
	}
	return status.AIgent != nil && status.AIgent.Cause == ""
}
