package server

import (
	"fmt"

	"sidesign/internal/text/rawjson"
)

// The SDK copies a message several times, takes a stack frame for each level of it, and makes
// a Go value of all in it but a call's arguments. These limits are far above what clients send.
const (
	maxMessage = 1 << 20
	maxDepth   = 64
	maxValues  = 400
	maxObjects = 50 // Each becomes a map, which takes as much as ten other values.
)

// checkWeight refuses a valid message that would take the SDK too much memory.
func checkWeight(message []byte) error {
	if len(message) > maxMessage {
		return fmt.Errorf("a message may have up to %d MiB, and a tool's input %d KiB; send less", maxMessage>>20, maxInput>>10)
	}
	switch s := shapeOutsideInput(message); {
	case s.depth > maxDepth:
		return fmt.Errorf("a message may nest up to %d levels; send a flatter one", maxDepth)
	case s.values > maxValues || s.objects > maxObjects:
		return fmt.Errorf("outside a tool's input, a message may have up to %d values, and %d of them objects; send fewer",
			maxValues, maxObjects)
	}
	return nil
}

// isHeavy reports whether the SDK keeps more for a message than the listener has counted on.
func isHeavy(message []byte) bool {
	s := shapeOutsideInput(message)
	return s.values+10*s.objects > 128
}

// shapeOutsideInput counts nothing in a call's arguments but their depth.
func shapeOutsideInput(message []byte) shape {
	s := shapeOf(message)
	if fields := rawjson.Object(message); fields.Text("method") == "tools/call" {
		input := shapeOf(fields.Object("params").Get("arguments"))
		s.values, s.objects = s.values-input.values, s.objects-input.objects
	}
	return s
}

// A shape says how many values there are in some JSON, how many of them are objects, and how deep they nest.
type shape struct{ values, objects, depth int }

func shapeOf(data []byte) (s shape) {
	depth := 0
	for start, end := rawjson.Next(data, 0); start < end; start, end = rawjson.Next(data, end) {
		switch data[start] {
		case '{':
			s.values, s.objects, depth = s.values+1, s.objects+1, depth+1
		case '[':
			s.values, depth = s.values+1, depth+1
		case '}', ']':
			depth--
		case ',', ':':
		default:
			if !rawjson.IsName(data, end) {
				s.values++
			}
		}
		s.depth = max(s.depth, depth)
	}
	return s
}
