// Package sidecar puts the calls of a hook or a wrapper to a running sidesign, so that they need no key of their own.
//
// One with rules of its own keeps its guard, whose judge is a [Client]. One with none has [Central] in the guard's place.
package sidecar

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/guard"
	"sidesign/internal/guard/mask"
	"sidesign/internal/net/upstream"
	"sidesign/internal/text/rawjson"
)

// maxBody is the most that the check route takes, and far more than a decision has.
const maxBody = 1 << 20

// A Client sends checks to one sidecar. It is safe for concurrent use.
type Client struct {
	origin *url.URL
	http   *http.Client
}

// NewClient returns a Client that waits for each decision no longer than timeout.
func NewClient(origin *url.URL, timeout time.Duration) *Client {
	if origin.Scheme == "https" {
		upstream.UseFallbackRoots()
	}
	return &Client{origin, &http.Client{
		// It has no proxy. Only on a connection that has been used before would net/http send a request again.
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       timeout,
	}}
}

// Judge implements [guard.Judge]. It sends only the fields that a sidecar of any release knows.
func (c *Client) Judge(ctx context.Context, call mask.Masked) guard.Decision {
	// The private values are gone, and their pointers tell the sidecar's rules so. None may hide a fact there.
	facts := mask.Call{Arguments: call.Facts.JSON()}
	private := slices.DeleteFunc(slices.Clone(call.Private), func(pointer string) bool { return facts.HidesMore([]string{pointer}) })
	return c.ask(ctx, guard.Check{
		Domain: call.Domain, Tool: call.Tool, Task: call.Task, Arguments: call.Arguments, Private: private, Teach: call.Teach,
	})
}

// ask returns the sidecar's decision, or else a block.
func (c *Client) ask(ctx context.Context, check guard.Check) guard.Decision {
	status, reply, err := c.post(ctx, check)
	if err != nil {
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
		return guard.Unanswered(fmt.Sprintf("The sidecar at %s, which SIDESIGN_SIDECAR_URL names, did not answer: %v.", c.origin, err))
	}
	if d, ok := guard.ReadDecision(status, reply); ok {
		return d
	}
	fields, _ := rawjson.ParseObject(reply)
	why := fmt.Sprintf("The sidecar at %s, which SIDESIGN_SIDECAR_URL names, answered %d with no decision.", c.origin, status)
	if status == http.StatusBadRequest && check.Domain == "" {
		why += " It needs rules: set SIDESIGN_RULES_FILE on it or its signer, and upgrade it if it is an older release."
	}
	if cause := fields.Text("error"); cause != "" {
		why += " Its words, as data: " + chain.TextAsData(cause)
	}
	return guard.Refused(why)
}

func (c *Client) post(ctx context.Context, check guard.Check) (status int, reply []byte, err error) {
	body, err := encode(check)
	if err != nil {
		return 0, nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.origin.String()+"/sidesign/check", body)
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.http.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	reply, err = io.ReadAll(io.LimitReader(resp.Body, maxBody))
	return resp.StatusCode, reply, err
}

// encode leaves out arguments that the route would not take, so that the call is asked about by its name.
func encode(check guard.Check) (*bytes.Buffer, error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(check)
	if body.Len() > maxBody {
		body.Reset()
		check.Arguments, check.Responses, check.Oversized = nil, nil, true
		err = encoder.Encode(check)
	}
	return &body, err
}
