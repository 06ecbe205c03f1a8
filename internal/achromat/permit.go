package achromat

import (
	"slices"
	"strings"

	"sidesign/internal/chain"
	"sidesign/internal/text/rawjson"
)

// permit holds a client to its allow= and domains=. The other routes that clients can reach cost nothing.
func permit(req *chain.Request) error {
	switch {
	case req.Reaches("/api/v1/recall"):
		return checkCall(req, MayRecall)
	case req.Reaches("/api/v1/calibrate"):
		return checkCall(req, MayCalibrate)
	case req.Reaches("/mcp") && len(req.Body) > 0:
		return checkPreview(req)
	default:
		return nil
	}
}

func checkCall(req *chain.Request, permission chain.Permission) error {
	client := req.Principal
	if err := client.Require(permission); err != nil || client.Rules.Domains == nil {
		return err
	}
	if !req.HasCall() || !req.IsPlainText() {
		return unreadable(client, "POST uncompressed JSON in UTF-8 to exactly /api/v1/"+string(permission))
	}
	return checkDomain(client, CallIn(req).Domain)
}

// checkPreview holds Achromat's own MCP server, whose tool is a recall, to the
// rules for recalls. Which parser it has is unknown, so every reading must pass.
func checkPreview(req *chain.Request) error {
	client, body := req.Principal, req.Messages()
	if client.Rules.Allows(MayRecall) && client.Rules.Domains == nil {
		return nil
	}
	if !body.Valid || !req.IsPlainText() {
		return unreadable(client, "send uncompressed JSON in UTF-8")
	}
	for message := range body.Messages() {
		if !slices.ContainsFunc(message.Fields.Readings("method"),
			func(method []byte) bool { return rawjson.Unquote(method) == "tools/call" }) {
			continue
		}
		if err := client.Require(MayRecall); err != nil {
			return err
		}
		for _, domain := range texts(message.Fields, "params", "arguments", "domain") {
			if err := checkDomain(client, domain); err != nil {
				return err
			}
		}
	}
	return nil
}

// texts returns each string that some parser could find at path in an object,
// and "" for each way of finding none.
func texts(object rawjson.Object, path ...string) []string {
	var found []string
	for _, value := range object.Readings(path[0]) {
		if len(path) == 1 {
			found = append(found, rawjson.Unquote(value))
		} else {
			inner, _ := rawjson.ParseObject(value)
			found = append(found, texts(inner, path[1:]...)...)
		}
	}
	if object.Get(path[0]) == nil {
		found = append(found, "")
	}
	return found
}

// checkDomain does not quote the domain, which the screen has not seen yet.
func checkDomain(client chain.Principal, domain string) error {
	switch {
	case client.Rules.Domains == nil || slices.Contains(client.Rules.Domains, MainDomain(domain)):
		return nil
	case domain == "":
		return unreadable(client, `send a JSON object whose "domain" is one of `+strings.Join(client.Rules.Domains, ", "))
	default:
		return chain.Forbidden("the client "+client.Name+" may name only these domains: "+strings.Join(client.Rules.Domains, ", "),
			"an operator can add to its domains= in the clients file")
	}
}

func unreadable(client chain.Principal, remedy string) error {
	return chain.Forbidden("the client "+client.Name+" has rules, and this request cannot be read to check them", remedy)
}
