package app

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"sidesign/config"
	"sidesign/internal/service"
	"sidesign/internal/state"
	"sidesign/internal/upstream"
)

// Settings are the configuration as a command has adapted it.
type Settings struct {
	config.Config
	Version string
	Log     *zap.Logger

	// Collectors are metrics of what the command has made, such as the log.
	Collectors []prometheus.Collector

	// Sandbox asks for offline services and throwaway keys, and Quotas for those
	// services to keep the real ones' limits.
	Sandbox, Quotas bool

	// MoreServices are served beside the built-in ones. Each comes with its Transport.
	MoreServices service.List

	// extraRoots are more files of certificates for the CA bundle.
	extraRoots []string
}

// A SettingsError is a fault in the settings, as opposed to a failure of the work.
type SettingsError struct{ error }

// State returns the state directory.
func (s *Settings) State() (state.Dir, error) {
	if s.StateDir == "" {
		return "", SettingsError{errors.New("SIDESIGN_STATE_DIR: this user has no config directory; name a directory to keep the keys in")}
	}
	return state.Dir(s.StateDir), nil
}

// IsOn reports whether the named built-in service is on.
func (s *Settings) IsOn(name string) bool {
	return slices.ContainsFunc(s.backends(), func(b backend) bool { return b.Name == name && b.Origin != nil })
}

func (s *Settings) achromatOrigin() *url.URL { return parseOrigin(s.AchromatURL) }
func (s *Settings) aigentOrigin() *url.URL   { return parseOrigin(s.AIgentURL) }

// parseOrigin parses a validated URL setting. It returns nil for a service that
// is off, which [config.Config] gives as the empty string.
func parseOrigin(raw string) *url.URL {
	u, err := url.Parse(raw)
	if raw == "" || err != nil {
		return nil
	}
	return u
}

func (s *Settings) newClient(origin *url.URL, transport *http.Transport, timeout time.Duration) *upstream.Client {
	return upstream.NewClient(origin, upstream.Options{Transport: transport, Timeout: timeout, UserAgent: s.userAgent()})
}

func (s *Settings) userAgent() string { return "sidesign/" + s.Version }
