package doctor

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"sidesign/internal/chain"
)

// reachService is [Report.reach] for a service's public route, whose answer it
// checks too, along with the clock. It reports whether the service answered.
func (r *Report) reachService(ctx context.Context, p probe) bool {
	answer := r.reach(ctx, p)
	if answer == nil {
		return false
	}
	const check = "public route"
	switch status, path := answer.StatusCode, p.URL.Path; {
	case status == http.StatusOK && json.Valid(answer.Content):
		r.Add(check, OK, "GET %s answers", path)
		r.compareClocks(answer.Header.Get("Date"))
		return true
	case status == http.StatusProxyAuthRequired:
		r.Add(check, Fail, "the proxy wants a login (HTTP 407); give the proxy setting as http://USER:PASSWORD@HOST:PORT")
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests:
		r.Add(check, Fail, "GET %s got HTTP %d %s; the service or a gateway before it is in trouble, so try again later",
			path, status, chain.CodeIn(answer.Content))
	case json.Valid(answer.Content):
		r.Add(check, Fail, "GET %s got HTTP %d %s; check that the URL setting names this service",
			path, status, chain.CodeIn(answer.Content))
	default:
		r.Add(check, Fail, "GET %s got HTTP %d and a page that is not the service's; a filter, "+
			"a login page or the service's edge answers in its place: "+
			"open %s in a browser on this network to see which", path, status, p.URL)
	}
	return false
}

func (r *Report) compareClocks(date string) {
	theirs, err := http.ParseTime(date)
	switch offset := time.Until(theirs.Add(time.Second / 2)).Round(time.Second); {
	case err != nil:
		r.Add("clock", Warn,
			"the reply has no Date, so a wrong clock here could not be corrected for; keep this machine's time service running")
	case offset > 30*time.Second:
		r.Add("clock", Warn,
			"this machine is %s behind the service; sidesign corrects for that, but mend the machine's time service", offset)
	case offset < -30*time.Second:
		r.Add("clock", Warn,
			"this machine is %s ahead of the service; sidesign corrects for that, but mend the machine's time service", -offset)
	default:
		r.Add("clock", OK, "within %s of the service's", max(offset.Abs(), time.Second))
	}
}
