// Package admin serves the probes, the status and the metrics. It holds no key,
// and nothing in it calls a service.
package admin

import (
	"context"
	"embed"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"sidesign/internal/achromat"
	"sidesign/internal/fleet"
	"sidesign/internal/guard"
	"sidesign/internal/service"
)

//go:embed page
var embedded embed.FS

// Status is the body of /status.
type Status struct {
	Version  string    `json:"version"`
	Ready    bool      `json:"ready"`
	Draining bool      `json:"draining"`
	Sandbox  bool      `json:"sandbox"`
	Listen   string    `json:"listen"`
	Achromat *Achromat `json:"achromat,omitempty"` // nil when the service is off
	AIgent   *AIgent   `json:"aigent,omitempty"`   // likewise

	// ReloadErrors says, for each kind of file that has gone bad, why its old content is still in use.
	ReloadErrors map[string]string `json:"reload_errors,omitempty"`

	*fleet.Status // nil when Achromat is off
}

// Achromat is the identity's part of a [Status].
type Achromat struct {
	URL string `json:"url"`
	achromat.Status
}

// AIgent is the bearer key's part of a [Status].
type AIgent struct {
	URL string `json:"url"`
	service.KeyStatus
}

// Options configure the handler.
type Options struct {
	// Status returns at once, and leaves the fleet's part to Fleet, which may
	// wait for a store and so is never called for a probe. Fleet may be nil.
	Status func() Status
	Fleet  func(context.Context) fleet.Status

	Metrics      *prometheus.Registry
	Addr         net.Addr // of the listener
	AllowedHosts []string
}

// NewHandler returns the admin listener's handler, and adds the status to the metrics.
func NewHandler(opts Options) http.Handler {
	opts.Metrics.MustRegister(newCollector(opts.Status))
	page, _ := fs.Sub(embedded, "page") // The name is valid.

	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.Handle("GET /metrics", promhttp.HandlerFor(opts.Metrics, promhttp.HandlerOpts{DisableCompression: true}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch status := opts.Status(); {
		case status.Ready:
			_, _ = io.WriteString(w, "ok\n")
		case status.Draining:
			http.Error(w, "draining", http.StatusServiceUnavailable)
		default:
			http.Error(w, "the Achromat identity is "+string(status.Achromat.State)+"; see /status", http.StatusServiceUnavailable)
		}
	})
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, r *http.Request) {
		status := opts.Status()
		if opts.Fleet != nil {
			status.Status = new(opts.Fleet(r.Context()))
		}
		w.Header().Set("Content-Type", "application/json")
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		_ = encoder.Encode(status) // It fails only if the caller has gone.
	})

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Content-Security-Policy", "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		err := guard.CheckSite(r)
		if err == nil && guard.IsLoopback(opts.Addr) { // Elsewhere, probes and scrapers come under any name.
			err = guard.CheckHost(r, opts.Addr, opts.AllowedHosts)
		}
		if err != nil {
			p := service.ErrorFrom(err, r.Method)
			maps.Copy(header, p.Header())
			w.WriteHeader(p.Status)
			_, _ = w.Write(p.JSON())
			return
		}
		mux.ServeHTTP(w, r)
	})
}
