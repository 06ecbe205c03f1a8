package sandbox

import (
	_ "embed"
	"encoding/json"
	"net/http"
	"strings"
)

//go:embed documents/preview-tools.json
var previewToolsDocument string

// preview is Achromat's own /mcp. It takes no signature, and its one tool shows
// a domain's approved lessons whatever the task.
func (a *achromat) preview(r *request) reply {
	if r.method == http.MethodPost && !a.networkOf(r.client).previews.spend(a.limits.previews, r.now) {
		f := fail(http.StatusTooManyRequests, "RATE_LIMITED", "this network has had its MCP requests for the minute")
		f.Retryable = true
		return reply{status: f.status, body: rpcFailure(nil, rpcServerError, f)}.with("Retry-After", "60")
	}
	return serveMCP(r, a)
}

type samples struct {
	Sandbox bool           `json:"sandbox"` // Achromat's own word for its preview
	Match   bool           `json:"match"`
	Notice  string         `json:"notice"`
	Domain  string         `json:"domain"`
	Lessons []publicLesson `json:"lessons"`
}

func (a *achromat) toolList() string { return previewToolsDocument }

func (a *achromat) callTool(_ *request, id json.RawMessage, params object) *rpcResponse {
	if name, _ := params.text("name"); name != "achromat_recall" {
		return unknownTool(id)
	}
	f := &form{body: parseRecord(params["arguments"])}
	domain := resolveAlias(f.text("domain",
		must(func(s string) bool { return domainBundle(resolveAlias(s)) != "" }, "must be a known domain")))
	f.text("tool_name", checkTool)
	f.text("task_description", must(func(s string) bool {
		return 16 <= characters(s) && characters(s) <= 1000 && strings.Count(normalise(s), " ") >= 2
	}, "must have 16 to 1000 characters and at least 3 words"))
	if arguments, _ := f.field("arguments").(*record); arguments == nil || arguments.names == nil {
		f.report("arguments", problems{"must be an object that is not empty"})
	}
	if f.details != nil { // Unknown fields are no fault here.
		return rpcResult(id, newToolResult(invalidRequest(f.details...).body, true))
	}
	result := samples{
		Sandbox: true, Notice: "These are samples, and no match for your call.", Domain: domain, Lessons: []publicLesson{},
	}
	for _, l := range a.published() {
		if l.Domain == domain && len(result.Lessons) < maxSamples {
			result.Lessons = append(result.Lessons, l)
		}
	}
	return rpcResult(id, newToolResult(result, false))
}
