package sandbox

import (
	"net/http/httptest"
	"testing"
	"time"
)

func TestAchromatsOwnOriginHasItsMCPPreview(t *testing.T) {
	f := start(t, Options{Quotas: true})
	alone := httptest.NewServer(f.sandbox.Achromat())
	defer alone.Close()
	f.addr = alone.Listener.Addr().String()
	f.get("/v0/index").want(404, "code="+absent)
	f.get("/mcp").want(405)

	const input = `{"domain":"devsecops","tool_name":"any","task_description":"Do anything whatsoever","arguments":{"a":1},"extra":1}`
	f.callTool("achromat_recall", input).want(200, "result.isError=false", "result.structuredContent.match=false",
		"result.structuredContent.lessons.0.lesson_id="+sharedLessonID)
	f.callTool("achromat_recall", withField(input, "domain", `"robotics"`)).want(200, "result.structuredContent.lessons=[]")
	for field, value := range map[string]string{"domain": `"cooking"`, "tool_name": `""`, "task_description": `"a b c"`, "arguments": "{}"} {
		f.callTool("achromat_recall", withField(input, field, value)).
			want(200, "result.isError=true", "result.structuredContent.details.0.path="+field)
	}
	f.callTool("next_lesson", "{}").want(200, "error.code=-32602")

	f.wait(time.Minute)
	const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	for range 60 {
		f.post("/mcp", list).want(200, "result.tools.0.name=achromat_recall", "result.tools.1="+absent)
	}
	f.post("/mcp", list).want(429, "error.code=-32000").wantHeader("Retry-After", "60")
}
