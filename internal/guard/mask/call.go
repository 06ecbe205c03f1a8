package mask

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"

	"sidesign/internal/text/rawjson"
)

// A Call is a tool call that is to be judged. It is also the body of a check.
type Call struct {
	Domain    string          `json:"domain"`
	Tool      string          `json:"tool"`
	Task      string          `json:"task_description"`
	Arguments json.RawMessage `json:"arguments"`
	Private   []string        `json:"private,omitempty"` // pointers to the values that must not leave
	Teach     bool            `json:"teach,omitempty"`   // lets a BLOCK pair with a later ALLOW

	// Facts are a rule's. They are laid over the arguments, and Private never hides them. No body can set them.
	Facts rawjson.Object `json:"-"`
}

// Validate reports what is malformed in a call.
func (c Call) Validate() error {
	switch arguments := bytes.TrimSpace(c.Arguments); {
	case c.Tool == "":
		return errors.New("tool is required")
	case !json.Valid(c.Arguments) || arguments[0] != '{' && string(arguments) != "null":
		return errors.New("arguments must be a JSON object")
	}
	return cmp.Or(CheckDomain(c.Domain), CheckTask(c.Task, c.Teach), CheckPointers(c.Private...))
}
