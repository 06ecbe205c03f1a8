package app_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/chain"
	"sidesign/internal/fleet/clients"
	"sidesign/internal/net/target"
)

type unused struct{}

func (unused) Handle(context.Context, *chain.Request) (*chain.Reply, error) { panic("sent") }

func TestAClientsRulesHoldOnEverySpelling(t *testing.T) {
	t.Parallel()
	own := &chain.Service{Name: "sidesign", Route: aigent.Describe(nil).Route, Permit: func(*chain.Request) error { return nil }}
	services := chain.List{own, aigent.Describe(nil), achromat.Describe(nil, []string{"/api"})}
	for _, s := range services {
		s.Transport = unused{}
	}
	const fintech, other = `{"domain":"fintech"}`, `{"domain":"devsecops"}`
	tool := func(arguments string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"achromat_recall","arguments":` + arguments + `}}`
	}
	for _, c := range []struct{ options, request, body, header, refusal string }{
		{"", "POST /api/v1/recall", "not JSON", "", ""},
		{"allow=recall", "POST /api/v1/recall", "not JSON", "Content-Encoding: gzip", ""},
		{"allow=recall", "POST /api/v1/calibrate", fintech, "", "may not use calibrate"},
		{"allow=recall", "POST /API/v1/Calibrate/", fintech, "", "may not use calibrate"},
		{"allow=recall", "POST /api/v1/calibrate;x", fintech, "", "may not use calibrate"},
		{"allow=recall", "POST /api/v1%2Fcalibrate", fintech, "", "may not use calibrate"},
		{"allow=recall", "PUT /api/v1/calibrate", fintech, "", "may not use calibrate"},
		{"allow=aigent", "POST /api/v1/recall", fintech, "", "may not use recall"},
		{"allow=aigent", "GET /api/v1/agents/me", "", "", ""},
		{"allow=aigent", "POST /v0/tablet/next", "{}", "", ""},
		{"allow=recall", "POST /v0/tablet/next", "{}", "", "may not use aigent"},
		{"allow=recall", "POST /mcp", "{}", "", "may not use aigent"},
		{"allow=recall", "GET /mcp/", "", "", "may not use aigent"},
		{"allow=recall", "GET /v0/find", "", "", ""},
		{"allow=recall domains=fintech", "POST /sidesign/mcp", tool(other), "", ""},

		{"domains=fintech", "POST /api/v1/recall", fintech, "Content-Type: application/json; charset=UTF-8", ""},
		{"domains=fintech", "POST /api/v1/recall", "\uFEFF" + `{"d\u006fmain":"fint\u0065ch"}`, "", ""},
		{"domains=fintech", "POST /api/v1/calibrate", other, "", "only these domains: fintech"},
		{"domains=fintech", "POST /api/v1/recall", `{"domain":"Fintech"}`, "", "only these"},
		{"domains=fintech", "POST /api/v1/recall", `{"domain":"fintech","domain":"devsecops"}`, "", "only these"},
		{"domains=fintech", "POST /api/v1/recall", `{"domain":"devsecops","domain":"fintech"}`, "", ""},
		{"domains=fintech", "POST /api/v1/recall", `{"domain":"devsecops","Domain":"fintech"}`, "", "only these"},
		{"domains=fintech", "POST /api/v1/recall", `{"domain":"fintech","domain":null}`, "", "cannot be read"},
		{"domains=fintech", "POST /api/v1/recall", `{"domain":["fintech"]}`, "", "cannot be read"},
		{"domains=fintech", "POST /api/v1/recall", fintech + other, "", "cannot be read"},
		{"domains=fintech", "POST /api/v1/recall", fintech, "Content-Encoding: gzip", "uncompressed"},
		{"domains=fintech", "POST /api/v1/recall", fintech, "Content-Type: application/json; charset=utf-7", "UTF-8"},
		{"domains=fintech", "POST /api/v1/recall/", other, "", "exactly /api/v1/recall"},
		{"domains=robotics", "POST /api/v1/recall", `{"domain":"industrial_iot"}`, "", ""},
		{"domains=industrial_iot", "POST /api/v1/recall", `{"domain":"robotics"}`, "", ""},
		{"domains=fintech", "GET /api/v1/feed", "", "", ""},

		{"domains=fintech", "POST /achromat/mcp", tool(fintech), "", ""},
		{"domains=fintech", "POST /achromat/mcp", `{"method":"tools/list"}`, "", ""},
		{"domains=fintech", "POST /achromat/MCP", tool(other), "", "only these"},
		{"domains=fintech", "POST /achromat/mcp", "[" + tool(fintech) + "," + tool(other) + "]", "", "only these"},
		{"domains=fintech", "POST /achromat/mcp", tool(`{"Domain":"devsecops","domain":"fintech"}`), "", "only these"},
		{"domains=fintech", "POST /achromat/mcp", tool(`{}`), "", "cannot be read"},
		{"domains=fintech", "POST /achromat/mcp", "\x1f\x8b", "", "cannot be read"},
		{"allow=calibrate", "POST /achromat/mcp", tool(fintech), "", "may not use recall"},
		{"allow=recall", "POST /achromat/mcp", tool(other), "", ""},
	} {
		file, err := clients.Parse([]byte("team oidc:team " + c.options))
		if err != nil {
			t.Fatal(err)
		}
		method, path, _ := strings.Cut(c.request, " ")
		s, path := services.ForPath(path)
		req := s.NewRequest(chain.Principal{IsClient: true, Name: "team", Rules: file.Rules("team")}, method, target.URL(path, ""))
		req.Body, req.Header = []byte(c.body), http.Header{}
		if name, value, ok := strings.Cut(c.header, ": "); ok {
			req.Header.Set(name, value)
		}
		err = chain.CheckRules(req)
		if (err == nil) != (c.refusal == "") || err != nil && (!strings.Contains(err.Error(), c.refusal) || chain.ErrorFrom(err, method).Code != "SIDESIGN_FORBIDDEN") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
