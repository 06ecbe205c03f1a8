package server

import (
	"encoding/json"

	"sidesign/internal/chain"
	"sidesign/internal/text/rawjson"
)

// findings are what sidesign itself knows of a reply. They go into the structured
// content under sidesign's name, since some hosts show a model nothing else.
type findings struct {
	Receipt      string       `json:"receipt,omitempty"`
	ReceiptFault string       `json:"receipt_fault,omitempty"`
	Masked       []chain.Mask `json:"masked,omitempty"`
	Warning      string       `json:"warning,omitempty"`
	Source       string       `json:"source,omitempty"`
	Cautions     []string     `json:"cautions,omitempty"`
	Notice       string       `json:"notice,omitempty"`
}

// withFindings returns a reply's fields with the findings, which replace any that the service has made up.
func withFindings(
	fields rawjson.Object, tool chain.Tool, outcome *chain.Outcome, reply *chain.Reply, cautions []string,
) rawjson.Object {
	found := findings{
		Receipt: outcome.Receipt, ReceiptFault: outcome.ReceiptFault, Masked: chain.Masks(reply.Header),
		Warning: reply.Header.Get(chain.WarningHeader), Source: reply.Header.Get(chain.SourceHeader), Cautions: cautions,
	}
	if reply.Source() != chain.FromProxy {
		found.Notice = tool.Notice
	}
	if outcome.Verdict == "BLOCK" && outcome.Receipt == "verified" {
		// The reply's own copy is not signed, so anything on the way could have written it.
		fields = fields.With("steering_directive", rawjson.Quote(outcome.Steering))
	}
	data, _ := json.Marshal(found) // Strings always marshal.
	return fields.With(name, data)
}

func maskedText(reply *chain.Reply) string {
	masks := chain.Masks(reply.Header)
	if masks == nil {
		return ""
	}
	data, _ := json.Marshal(masks) // Strings always marshal.
	return "\nsidesign sent placeholders for these values, and the service has not seen them: " + string(data)
}
