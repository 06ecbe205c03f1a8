package admin

import (
	"time"

	"sidesign/internal/net/tlsfiles"
)

// JudgeCertificate says what is wrong with a certificate's dates, if anything. It warns in the last fifth
// of the certificate's life or the last 14 days, whichever is shorter: later than tools renew.
func JudgeCertificate(v tlsfiles.Validity, now time.Time) (level Level, fault string) {
	switch end := v.NotAfter.UTC().Format(time.RFC3339); {
	case now.After(v.NotAfter):
		return Failing, "expired at " + end
	case now.Before(v.NotBefore):
		return Failing, "is not valid before " + v.NotBefore.UTC().Format(time.RFC3339)
	case v.NotAfter.Sub(now) < min(14*24*time.Hour, v.NotAfter.Sub(v.NotBefore)/5):
		return Warning, "expires at " + end
	}
	return OK, ""
}
