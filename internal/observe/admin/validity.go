package admin

import "time"

// A Validity is the life of a certificate.
type Validity struct {
	NotBefore time.Time `json:"not_before"`
	NotAfter  time.Time `json:"not_after"`
}

// Judge says what is wrong with it, if anything. It warns in the last fifth
// of its life or the last 14 days, whichever is shorter: later than tools renew.
func (v Validity) Judge(now time.Time) (level Level, fault string) {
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
