package achromat

import (
	"sidesign/internal/chain"
	"sidesign/internal/text/rawjson"
)

// A Call is the tool call that a recall or a calibration is about. A field that is missing or of another type is empty.
type Call struct {
	Domain, Tool, Description, TrapID string
	// Arguments is a JSON object, with the bytes that the agent sent.
	Arguments []byte
	// Strays says that the body has a field that the service does not define, or one that is empty or of the wrong type.
	Strays bool
}

// CallIn reads a request as Achromat does: it skips a byte order mark, matches names exactly,
// and takes the last of a repeated field. Unmarshalling into a struct would do none of these.
func CallIn(req *chain.Request) (call Call) {
	fields := req.Fields()
	for name := range fields.All() {
		if name != "domain" && name != "tool" && name != "task_description" && name != "trap_id" && name != "arguments" {
			call.Strays = true
		}
	}
	text := func(name string) string {
		value := fields.Get(name)
		s := rawjson.Unquote(value)
		call.Strays = call.Strays || s == "" && value != nil
		return s
	}
	call.Domain, call.Tool, call.Description, call.TrapID = text("domain"), text("tool"), text("task_description"),
		text("trap_id")
	if arguments := fields.Get("arguments"); arguments != nil && arguments[0] == '{' {
		call.Arguments = arguments
	} else if arguments != nil {
		call.Strays = true
	}
	return call
}

// MainDomain returns the domain that an alias stands for, and any other name as it is.
func MainDomain(name string) string {
	if name == "robotics" {
		return "industrial_iot"
	}
	return name
}
