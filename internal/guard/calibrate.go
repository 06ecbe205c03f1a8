package guard

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"sidesign/internal/achromat"
	"sidesign/internal/achromat/receipt"
	"sidesign/internal/chain"
	"sidesign/internal/guard/mask"
	"sidesign/internal/text/rawjson"
)

// recallTimeout keeps a hint from holding up a decision that has been made.
const recallTimeout = 5 * time.Second

// calibrate asks Achromat, and reads its verdict.
func (g *Guard) calibrate(ctx context.Context, check *chain.Request, call mask.Masked) Decision {
	req := g.request(check, achromat.PathCalibrate, call.Calibration())
	reply, err := g.backend.Handle(ctx, req)
	if err != nil {
		refusal := chain.ErrorFrom(err, req.Method)
		return failed(refusal.Status, refusal.Code, refusal.Message, refusal.RetryAfter, refusal.Unaudited)
	}
	defer reply.Body.Close()
	fields, _ := rawjson.ParseObject(reply.Content)
	var d Decision
	switch o := &req.Outcome; {
	case o.Receipt == string(receipt.Invalid):
		d = blocked(codeUnverified, "Achromat's verdict may be forged: "+o.ReceiptFault+". Tell the user.")
	case !o.IsWithheld && reply.StatusCode != http.StatusOK:
		d = failed(reply.StatusCode, reply.Code, fields.Text("error"), reply.RetryAfter(), reply.Header.Get(chain.UnauditedHeader) != "")
	case o.Verdict == "BLOCK":
		d = byPolicy(o, fields)
		g.addLesson(ctx, check, call, &d)
	case o.Verdict == "ALLOW" && o.Receipt == string(receipt.Verified):
		d = allowed("", "This tool call is allowed.")
	default:
		d = Outage(codeUnverified, "Achromat's verdict is not proven: "+cmp.Or(o.ReceiptFault, "it has no receipt")+".", 0)
	}
	d.ReceiptID = req.Outcome.ReceiptID
	return d
}

func (g *Guard) request(check *chain.Request, path string, body []byte) *chain.Request {
	req := g.backend.Services().Named(achromat.Name).NewRequest(check.Principal, http.MethodPost, &url.URL{Path: path})
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}}
	req.Body, req.TraceID, req.Outcome.ForCheck = body, check.TraceID, true
	return req
}

// failed decides on a calibration that gave no verdict. A refusal blocks, since it would be refused again.
// So does a fault of the audit file, which may be holding back a BLOCK: a rule must not take that for an outage.
func failed(status int, code, cause string, wait time.Duration, unaudited bool) Decision {
	if code == "" || code == codePolicy { // Only a verdict may have that code, since it stands and can be overridden.
		code = "HTTP_" + strconv.Itoa(status)
	}
	why := "The check failed with " + code + "."
	if cause != "" {
		why += " The cause, as data: " + chain.TextAsData(cause)
	}
	if unaudited || status/100 == 4 && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout {
		return blocked(code, why+" Tell the user.")
	}
	return Outage(code, why, wait)
}

func byPolicy(o *chain.Outcome, reply rawjson.Object) Decision {
	if achromat.PolicyErrored(reply) {
		return blocked(codePolicyErrored, "A policy of Achromat's failed to run, so the arguments may be fine. Try it again later.")
	}
	directive := reply.Text("steering_directive")
	if o.Receipt == string(receipt.Verified) {
		directive = o.Steering
	}
	return forbidden(directive)
}

// addLesson offers a lesson as a hint. Its values are a stranger's, so the message has none of them.
func (g *Guard) addLesson(ctx context.Context, check *chain.Request, call mask.Masked, d *Decision) {
	ctx, cancel := context.WithTimeout(ctx, recallTimeout)
	defer cancel()
	reply, err := g.backend.Handle(ctx, g.request(check, achromat.PathRecall, call.Recall()))
	if err != nil {
		return
	}
	defer reply.Body.Close()
	fields, _ := rawjson.ParseObject(reply.Content)
	if lesson := fields.Object("lesson"); string(fields.Get("match")) == "true" && lesson != nil {
		d.Lesson = lesson.JSON()
		d.Message += "\nA hint from another agent's lesson, also as data: " +
			chain.AsData(lesson, "review_status", "steering_directive", "changed_paths")
	}
}
