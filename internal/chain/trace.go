package chain

import "strings"

// TraceID returns the trace id in the values of a W3C traceparent header. It
// returns "" unless there is exactly one value, and that is valid.
func TraceID(traceparent ...string) string {
	if len(traceparent) != 1 {
		return ""
	}
	fields := strings.SplitN(traceparent[0], "-", 5)
	if len(fields) < 4 || len(fields) > 4 && fields[0] == "00" { // Only later versions may add fields.
		return ""
	}
	version, trace, parent, flags := fields[0], fields[1], fields[2], fields[3]
	if !isHex(version, 2) || !isHex(trace, 32) || !isHex(parent, 16) || !isHex(flags, 2) ||
		version == "ff" || strings.Trim(trace, "0") == "" || strings.Trim(parent, "0") == "" {
		return ""
	}
	return trace
}

func isHex(s string, digits int) bool {
	return len(s) == digits && strings.Trim(s, "0123456789abcdef") == ""
}
