package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"sidesign/config"
	"sidesign/internal/app"
	"sidesign/internal/chain"
	"sidesign/internal/fleet/relay"
	"sidesign/internal/observe/admin"
)

type statusFlags struct {
	callChoice
	asJSON, live bool
	wait         time.Duration
}

func (p *program) statusCommand() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use: "status", Short: "Ask a running proxy; exit 0 if its identity is confirmed", Args: noArgs,
		RunE: p.with(config.AskStatus, f.status),
	}
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&f.live, "live", false, "exit 0 if the proxy answers at all")
	cmd.Flags().BoolVar(&f.stopped, "stopped", false, "list the latest BLOCKs, refusals and failures, in place of all calls")
	cmd.Flags().StringVar(&f.client, "client", "", "list only the calls of clients whose name contains this")
	cmd.Flags().StringVar(&f.tool, "tool", "", "list only the calls about tools whose name contains this")
	cmd.Flags().DurationVar(&f.wait, "wait", 0, "keep asking for this long")
	return cmd
}

func (f *statusFlags) status(ctx context.Context, s app.Settings, _ []string) error {
	for deadline := time.Now().Add(f.wait); ; time.Sleep(100 * time.Millisecond) {
		raw, status, err := admin.Fetch(ctx, s.AdminListen)
		good := err == nil && (f.live || isConfirmed(status))
		switch {
		case !good && time.Now().Before(deadline) && ctx.Err() == nil:
			continue
		case err != nil:
			return fmt.Errorf("no sidesign answers at %s (%w); start one, or set SIDESIGN_ADMIN_LISTEN to its admin address",
				s.AdminListen, err)
		case f.asJSON:
			fmt.Printf("%s", raw)
		default:
			printStatus(os.Stdout, status)
			printCalls(os.Stdout, status, f.callChoice)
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
		return status.Achromat.State == chain.Confirmed
	}
	return status.AIgent != nil && status.AIgent.Cause == ""
}
