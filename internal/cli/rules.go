package cli

import (
	"sidesign/config"
	"sidesign/internal/guard/rules"
)

// loadRules returns the rules that --rules names.
func loadRules(flagValues []string) (rules.Rules, error) {
	var paths []string
	for _, name := range flagValues {
		path, err := config.ExpandPath("--rules", name)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	loaded, err := rules.Load(paths...)
	if err != nil {
		return nil, config.SettingError{Err: err}
	}
	return loaded, nil
}
