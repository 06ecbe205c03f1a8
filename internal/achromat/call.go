package achromat

import (
	"bytes"
	"encoding/json"

	"sidesign/internal/service"
)

// ParseCall reads a recall or a calibration as Achromat does: it skips a byte
// order mark, matches names exactly, and takes the last of a repeated field.
// Unmarshalling into a struct would do none of these.
func ParseCall(body []byte) service.Call {
	var fields map[string]json.RawMessage
	if json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), &fields) != nil || fields == nil {
		return service.Call{}
	}
	call := service.Call{Parsed: true}
	for name, value := range fields {
		var text *string
		switch name {
		case "domain":
			text = &call.Domain
		case "tool":
			text = &call.Tool
		case "task_description":
			text = &call.Description
		case "trap_id":
			text = &call.TrapID
		}
		switch {
		case name == "arguments" && value[0] == '{':
			call.Arguments = value
		case text == nil || json.Unmarshal(value, text) != nil || *text == "":
			call.Strays = true
		}
	}
	return call
}
