package ca

import (
	"crypto/tls"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"
)

// WatchedCertificates returns [Authority.Certificate] for a listener, and makes the CA's expiry known in the
// metrics and the log, since an agent that refuses the CA says only that the handshake failed.
// An expired CA goes on issuing, because not every client looks at a root's dates.
func (a *Authority) WatchedCertificates(metrics prometheus.Registerer, log *zap.Logger) func(host string) (*tls.Certificate, error) {
	promauto.With(metrics).NewGauge(prometheus.GaugeOpts{
		Name: "sidesign_ca_expiry_timestamp_seconds", Help: "When the forward proxy's CA expires.",
	}).Set(float64(a.Expiry().Unix()))
	var once sync.Once
	return func(host string) (*tls.Certificate, error) {
		if err := a.CheckDates(); err != nil {
			once.Do(func() { log.Error(err.Error()) })
		}
		return a.Certificate(host)
	}
}
