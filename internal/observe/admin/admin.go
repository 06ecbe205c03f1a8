// Package admin serves the probes, the status and the metrics. It holds no key,
// and nothing in it calls a service.
package admin

import (
	"embed"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"sidesign/internal/chain"
	"sidesign/internal/net/listen"
	"sidesign/internal/observe/traffic"
)

//go:embed page
var embedded embed.FS

// Options configure the handler.
type Options struct {
	Process      *Process
	Metrics      *prometheus.Registry
	Addr         net.Addr // of the listener
	AllowedHosts []string
}

// NewHandler returns the admin listener's handler, and adds the status to the metrics.
func NewHandler(opts Options) http.Handler {
	opts.Metrics.MustRegister(newCollector(opts.Process.status))
	page, _ := fs.Sub(embedded, "page") // The name is valid.

	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.Handle("GET /metrics", promhttp.HandlerFor(opts.Metrics, promhttp.HandlerOpts{DisableCompression: true}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch status := opts.Process.status(); {
		case status.Ready:
			_, _ = io.WriteString(w, "ok\n")
		case status.Draining:
			http.Error(w, "draining", http.StatusServiceUnavailable)
		default:
			cause := "the OIDC issuer's keys have not been fetched"
			if i := slices.IndexFunc(status.Services, func(svc Service) bool { return svc.hasKey() && !svc.Ready }); i >= 0 {
				cause = "the " + status.Services[i].Title + " identity is " + string(status.Services[i].State)
			}
			http.Error(w, cause+"; see /status", http.StatusServiceUnavailable)
		}
	})
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, r *http.Request) {
		status := opts.Process.status()
		opts.Process.addDetails(r.Context(), &status)
		status.Findings = status.findings()
		if !isLocal(r) { // They name every team's tools and verdicts.
			status.Calls, status.CallsHidden = []traffic.Call{}, true
			status.StoppedCalls, status.StoppedCallsSince = []traffic.Call{}, time.Time{}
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
		header.Set("Content-Security-Policy",
			"default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		var err error
		if r.URL.Path != "/" || !listen.IsFollowedLink(r) { // The site with the link cannot read the page that it opens.
			err = listen.CheckSite(r)
		}
		if err == nil && listen.IsLoopback(opts.Addr) { // Elsewhere, probes and scrapers come under any name.
			err = listen.CheckHost(r, opts.Addr, opts.AllowedHosts)
		}
		if err != nil {
			p := chain.ErrorFrom(err, r.Method)
			maps.Copy(header, p.Header())
			w.WriteHeader(p.Status)
			_, _ = w.Write(p.JSON())
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// isLocal reports whether r comes from this machine or pod.
func isLocal(r *http.Request) bool {
	if local, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr); ok && local.Network() == "unix" {
		return true
	}
	const istioInbound = "127.0.0.6" // Istio's sidecar passes on other pods' requests from this address.
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	return err == nil && peer.Addr().IsLoopback() && peer.Addr().String() != istioInbound
}
