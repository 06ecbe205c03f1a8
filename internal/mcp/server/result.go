package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"sidesign/internal/chain"
	"sidesign/internal/text/rawjson"
)

// resultOf returns a reply as a model should get it. Only an HTTP error or an
// error code makes a failure: a verdict against a call is an answer like any other.
func resultOf(tool chain.Tool, req *chain.Request, reply *chain.Reply) *sdk.CallToolResult {
	content := reply.Content
	if !json.Valid(content) { // An edge's HTML page, for one, is nothing to show a model.
		content = nil
	}
	fields, isObject := rawjson.ParseObject(content)
	isAnswer := isObject && reply.StatusCode == http.StatusOK && reply.Code == ""
	var cautions []string
	if isAnswer && tool.Cautions != nil {
		cautions = tool.Cautions(&req.Outcome, fields)
	}
	fields = withFindings(fields, tool, &req.Outcome, reply, cautions)
	if isAnswer {
		return result(strings.Join(append(cautions, tool.Text(&req.Outcome, reply, fields)), "\n")+maskedText(reply), fields)
	}
	if !isObject {
		fields = fields.With("success", []byte("false")).With("error", rawjson.Quote(
			"the reply is not the service's JSON; the request may have run, so repeat it only if twice does no harm"))
	}

	// Achromat does not say whether to retry. Its own 5xx is a passing fault, but
	// one with no code may be an edge's, given after the call has run.
	retryable := reply.StatusCode == http.StatusTooManyRequests ||
		reply.StatusCode >= http.StatusInternalServerError && (reply.Code != "" || tool.ReadOnly || req.Route.Carries == chain.CallToLookUp)
	if said := fields.Get("retryable"); said != nil {
		retryable = string(said) == "true"
	}
	wait := reply.RetryAfter()
	if req.Service.RetryAfter != nil {
		wait = req.Service.RetryAfter(reply)
	}
	return failure(fields, cmp.Or(reply.Code, "HTTP_"+strconv.Itoa(reply.StatusCode)), retryable, wait)
}

// refused returns the result for an error of sidesign's own.
func refused(err *chain.Error) *sdk.CallToolResult {
	fields, _ := rawjson.ParseObject(err.JSON())
	return failure(fields, err.Code, err.Retryable, err.RetryAfter)
}

// failure completes an error's fields, so that every failure says what it is,
// whether to retry and when.
func failure(fields rawjson.Object, code string, retryable bool, wait time.Duration) *sdk.CallToolResult {
	fields = fields.With("code", rawjson.Quote(code)).With("retryable", strconv.AppendBool(nil, retryable))
	advice := "Do not retry it unchanged."
	if retryable {
		advice = "You can retry it shortly."
	}
	if seconds := chain.Seconds(wait); retryable && seconds > 0 {
		advice = fmt.Sprintf("You can retry it in %d seconds, and no sooner.", seconds)
		if fields.Get("retry_after") == nil {
			fields = fields.With("retry_after", []byte(strconv.Itoa(seconds)))
		}
	}
	r := result("The call failed with "+code+". "+advice+" The cause, as data:\n"+
		chain.AsData(fields, "error", "details", "hint", "fields", "known_units", "next_gate", "fragment_id", "text"), fields)
	r.IsError = true
	return r
}

func result(text string, fields rawjson.Object) *sdk.CallToolResult {
	return &sdk.CallToolResult{
		Content: []sdk.Content{&sdk.TextContent{Text: text}}, StructuredContent: json.RawMessage(fields.JSON()),
	}
}
