package achromat

import (
	"strings"

	"sidesign/internal/rawjson"
	"sidesign/internal/service"
)

// ParseCall reads a recall or a calibration as Achromat does: it skips a byte
// order mark, matches names exactly, and takes the last of a repeated field.
// Unmarshalling into a struct would do none of these.
func ParseCall(body []byte) service.Call {
	object, ok := rawjson.Object(body)
	if !ok {
		return service.Call{}
	}
	call := service.Call{Parsed: true}
	var domain, tool, description, trapID, arguments string
	for name, value := range rawjson.Members(object) {
		switch name {
		case "domain":
			domain = value
		case "tool":
			tool = value
		case "task_description":
			description = value
		case "trap_id":
			trapID = value
		case "arguments":
			arguments = value
		default:
			call.Strays = true
		}
	}
	text := func(value string) string {
		if len(value) > len(`""`) && value[0] == '"' {
			return strings.ToValidUTF8(rawjson.Unquote(value), "\uFFFD")
		}
		call.Strays = call.Strays || value != ""
		return ""
	}
	call.Domain, call.Tool, call.Description, call.TrapID = text(domain), text(tool), text(description), text(trapID)
	if strings.HasPrefix(arguments, "{") {
		call.Arguments = []byte(arguments)
	} else if arguments != "" {
		call.Strays = true
	}
	return call
}
