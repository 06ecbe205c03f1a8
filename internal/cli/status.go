package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"sidesign/internal/admin"
	"sidesign/internal/service"
)

func (c *command) status(ctx context.Context) error {
	asJSON, live := c.flags.Bool("json", false, ""), c.flags.Bool("live", false, "")
	wait := c.flags.Duration("wait", 0, "")
	if err := c.parse(0); err != nil {
		return err
	}
	s, err := load(func(s *settings) error {
		if s.AdminListen == "" {
			return errors.New("SIDESIGN_ADMIN_LISTEN: is off, so there is nowhere to ask; give the proxy an admin address")
		}
		return nil
	})
	if err != nil {
		return err
	}

	for deadline := time.Now().Add(*wait); ; time.Sleep(100 * time.Millisecond) {
		raw, status, err := fetchStatus(ctx, s.AdminListen)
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
// other key, which is not fetched or tried until an agent needs it.
func isConfirmed(status admin.Status) bool {
	if status.Achromat != nil {
		return status.Achromat.State == service.Confirmed
	}
	return status.AIgent != nil && status.AIgent.Cause == ""
}

func fetchStatus(ctx context.Context, setting string) (raw []byte, status admin.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		network, address := splitAddress(setting) // Dialling an unspecified address reaches this machine.
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/status", nil)
	if err != nil {
		return nil, status, err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, status, err
	}
	defer resp.Body.Close()
	if raw, err = io.ReadAll(io.LimitReader(resp.Body, 16<<20)); err != nil {
		return nil, status, err
	}
	if json.Unmarshal(raw, &status) != nil || status.Version == "" {
		return nil, status, fmt.Errorf("what is there answers HTTP %d and no status", resp.StatusCode)
	}
	return raw, status, nil
}
