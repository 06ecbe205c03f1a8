package admin

import (
	"github.com/prometheus/client_golang/prometheus"

	"sidesign/internal/chain"
	"sidesign/internal/fleet/relay"
)

// A collector gives the status as metrics, so that the two cannot disagree.
type collector struct {
	status                                   func() Status
	build, ready, state, offset, reloadFault *prometheus.Desc
	tlsExpiry                                *prometheus.Desc
	health, signer, issuerUp, issuerKeys     *prometheus.Desc
}

func newCollector(status func() Status) *collector {
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, labels, nil)
	}
	return &collector{
		status: status,
		build:  desc("sidesign_build_info", "Always 1, with the version as a label.", "version"),
		ready:  desc("sidesign_ready", "1 if /readyz answers 200."),
		state:  desc("sidesign_identity_state", "1 for the state that each service's key is in.", "service", "state"),
		offset: desc("sidesign_clock_offset_seconds", "How far Achromat's clock is ahead of this machine's."),
		reloadFault: desc("sidesign_reload_errors",
			"Kinds of file that have gone bad, so that their old content is still in use."),
		health: desc("sidesign_service_health",
			"1 for the level of each service's health, by its latest calls and key checks.", "service", "level"),
		signer:     desc("sidesign_signer_state", "1 for how a relay's last exchange with its signer went.", "state"),
		tlsExpiry:  desc("sidesign_tls_expiry_timestamp_seconds", "When the listener's certificate expires."),
		issuerUp:   desc("sidesign_issuer_up", "0 if the latest fetch of the OIDC issuer's keys failed, else 1."),
		issuerKeys: desc("sidesign_issuer_keys", "The OIDC issuer's signing keys in use."),
	}
}

func (c *collector) Describe(ch chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, ch) }

func (c *collector) Collect(ch chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		ch <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	status := c.status()
	gauge(c.build, 1, status.Version)
	gauge(c.ready, oneIf(status.Ready))
	gauge(c.reloadFault, float64(len(status.ReloadErrors)))
	for _, svc := range status.Services {
		for _, level := range levels() {
			gauge(c.health, oneIf(level == svc.Health.Level), svc.Name, string(level))
		}
		if !svc.hasKey() {
			continue
		}
		for _, state := range chain.KeyStates() {
			gauge(c.state, oneIf(state == svc.State), svc.Name, string(state))
		}
	}
	if status.Signer != nil {
		for _, state := range relay.States() {
			gauge(c.signer, oneIf(state == status.Signer.State), string(state))
		}
	}
	if status.TLS != nil {
		gauge(c.tlsExpiry, float64(status.TLS.NotAfter.Unix()))
	}
	if status.Issuer != nil {
		gauge(c.issuerUp, oneIf(status.Issuer.Error == ""))
		gauge(c.issuerKeys, float64(status.Issuer.Keys))
	}
	if status.Achromat != nil && status.Achromat.ClockOffsetSeconds != nil {
		gauge(c.offset, *status.Achromat.ClockOffsetSeconds)
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
