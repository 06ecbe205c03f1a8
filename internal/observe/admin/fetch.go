package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"sidesign/internal/net/listen"
)

// Fetch asks the admin listener that a setting names for its status.
func Fetch(ctx context.Context, setting string) (raw []byte, status Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		network, address := listen.Split(setting) // Dialling an unspecified address reaches this machine.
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
