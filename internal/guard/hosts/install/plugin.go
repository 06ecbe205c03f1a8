package install

import (
	_ "embed"
	"encoding/json"
	"errors"
	"strings"

	"sidesign/internal/guard/hosts"
	"sidesign/internal/text/textfile"
)

//go:embed plugin.mjs
var pluginSource string

// lineStatement starts the one statement of the plugin that differs between installations.
const lineStatement = "const line = "

// plugin is the format of OpenCode, which reads no hook settings. The whole file is sidesign's.
type plugin struct{}

func (plugin) blank() []byte { return nil }

func (plugin) find(data []byte) (added, handwritten []entry, _ error) {
	if len(data) == 0 {
		return nil, nil, nil
	}
	var line Line
	_, rest, _ := strings.Cut(textfile.Text(data), lineStatement)
	if json.NewDecoder(strings.NewReader(rest)).Decode(&line) != nil || !line.isFor(hosts.OpenCode) {
		return nil, nil, errors.New("it is not the plugin that sidesign writes; move it away")
	}
	return []entry{{line: line}}, nil, nil
}

func (p plugin) with(data []byte, line Line) ([]byte, error) {
	_, _, err := p.find(data)
	return []byte(strings.Replace(pluginSource, lineStatement+"[]", lineStatement+string(compact(line)), 1)), err
}

func (p plugin) without(data []byte) ([]byte, error) {
	_, _, err := p.find(data)
	return nil, err
}
