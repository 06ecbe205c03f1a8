package install

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"sidesign/internal/guard/hosts"
	"sidesign/internal/text/rawjson"
)

// hostTimeout is how many seconds a host waits before it runs the call unjudged. The hook gives up after 40.
const hostTimeout = 60

// A handler is one hook in a host's settings.
type handler struct {
	Name       string `json:"name,omitempty"`
	Type       string `json:"type"`
	Shell      string `json:"shell,omitempty"`
	Command    string `json:"command,omitempty"`
	Bash       string `json:"bash,omitempty"`
	PowerShell string `json:"powershell,omitempty"`
	Timeout    int    `json:"timeout,omitempty"`
	TimeoutSec int    `json:"timeoutSec,omitempty"`
	OnFailure  string `json:"onFailure,omitempty"`
}

// settings is the format of the hosts that list their hooks in JSON, under "hooks" and the name of an event.
// Copilot lists handlers there, and the others list groups of them.
type settings struct {
	host      hosts.Host
	isWindows bool
}

func (s settings) event() string {
	switch s.host {
	case hosts.Copilot:
		return "preToolUse"
	case hosts.Gemini:
		return "BeforeTool"
	}
	return "PreToolUse"
}

// blank returns the file with no hook in it.
func (s settings) blank() []byte {
	if s.host == hosts.Copilot {
		return []byte("{\n  \"version\": 1\n}\n")
	}
	return []byte("{}\n")
}

func (s settings) handler(line Line) handler {
	h := handler{Type: "command", Command: posix().write(line), Timeout: hostTimeout}
	if s.isWindows {
		h.Command = powerShell().write(line)
	}
	switch s.host {
	case hosts.Copilot:
		return handler{Type: "command", Bash: posix().write(line), PowerShell: powerShell().write(line), TimeoutSec: hostTimeout}
	case hosts.Gemini:
		h.Name, h.Timeout = "sidesign", hostTimeout*1000
	case hosts.Claude:
		if s.isWindows {
			h.Shell = "powershell" // It would take Git Bash, and the hosts that load its settings take PowerShell.
		}
		if !line.Options().Observe {
			h.OnFailure = "block" // It covers the host's own timeout.
		}
	}
	return h
}

// An entry is a handler that runs sidesign, and its place.
type entry struct {
	handler
	node         *node
	group, index int
	matcher      string
	line         Line // nil if a person wrote it
}

// list returns the nodes of "hooks" and of the event's list in it. Each is nil if it is missing.
func (s settings) list(d document) (hooks, list *node, err error) {
	if hooks, err = d.member(d.root(), "hooks", '{'); hooks != nil {
		list, err = d.member(hooks, s.event(), '[')
	}
	return hooks, list, err
}

// entries returns the handlers that install has added, and those that look like a person's line for sidesign.
func (s settings) entries(d document) (added, handwritten []entry, _ error) {
	_, list, err := s.list(d)
	if list == nil {
		return nil, nil, err
	}
	for i, item := range d.children(list) {
		handlers := []*node{item}
		if inner, _ := d.member(item, "hooks", '['); inner != nil {
			handlers = d.children(inner)
		}
		for j, n := range handlers {
			e := entry{node: n, group: i, index: j, matcher: rawjson.Unquote(rawjson.FieldOf(d.value(item), "matcher").Value)}
			_ = json.Unmarshal(d.value(n), &e.handler) // What does not fit stays empty.
			command := cmp.Or(e.Command, e.Bash, e.PowerShell)
			if line := readLine(command); line.isFor(s.host) {
				e.line = line
				added = append(added, e)
			} else if strings.Contains(command, "sidesign") && strings.Contains(command, " hook ") {
				handwritten = append(handwritten, e)
			}
		}
	}
	return added, handwritten, nil
}

func (s settings) find(data []byte) (added, handwritten []entry, _ error) {
	d, err := parseDocument(data)
	if err != nil {
		return nil, nil, err
	}
	return s.entries(d)
}

func (s settings) with(data []byte, line Line) ([]byte, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		data = s.blank()
	}
	d, kept, err := s.removeAllBut(1, data)
	if err != nil {
		return nil, err
	}
	h := s.handler(line)
	if len(kept) > 0 { // It keeps its place, by which Codex knows the hooks after it.
		if kept[0].handler == h {
			return d, nil
		}
		return d.replace(kept[0].node, compact(h)), nil
	}
	item := compact(h)
	if s.host != hosts.Copilot {
		item = objectOf("hooks", listOf(item))
	}
	switch hooks, list, _ := s.list(d); { // removeAllBut has found any fault.
	case list != nil:
		return d.add(list, "", item), nil
	case hooks != nil:
		return d.add(hooks, s.event(), listOf(item)), nil
	}
	return d.add(d.root(), "hooks", objectOf(s.event(), listOf(item))), nil
}

func (s settings) without(data []byte) ([]byte, error) {
	d, _, err := s.removeAllBut(0, data)
	return d, err
}

// removeAllBut removes the handlers that install has added, but for the first few, which it returns.
func (s settings) removeAllBut(few int, data []byte) (document, []entry, error) {
	d, err := parseDocument(data)
	if err != nil {
		return nil, nil, err
	}
	for {
		added, _, err := s.entries(d)
		if len(added) <= few {
			return d, added, err
		}
		n := added[len(added)-1].node
		if group := n.parent.parent; n.parent.name == "hooks" && len(d.children(n.parent)) == 1 {
			n = group // A group without handlers is not valid.
		}
		d = d.remove(n)
	}
}

func objectOf(name string, value []byte) []byte { return rawjson.Object{}.With(name, value).JSON() }

func listOf(item []byte) []byte { return rawjson.Array([][]byte{item}) }
