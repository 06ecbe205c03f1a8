package audit

import (
	"os"
	"path/filepath"
	"testing"
)

func TestCheckForetellsOpenAndCreatesNothing(t *testing.T) {
	t.Parallel()
	for name, usable := range map[string]bool{"new": true, "empty": true, "records": true, "key": false, ".": false, "absent/new": false, "key/new": false} {
		dir := t.TempDir()
		files := map[string]string{"empty": "", "records": read("testdata/v1.jsonl"), "key": "not a record\n"}
		for file, text := range files {
			if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		path := filepath.Join(dir, name)
		if err := Check(path); (err == nil) != usable {
			t.Errorf("Check of %s: %v", name, err)
		}
		if entries := must(os.ReadDir(dir)); len(entries) != len(files) {
			t.Errorf("Check of %s left %v", name, entries)
		}
		if _, err := Open(path, false); (err == nil) != usable {
			t.Errorf("Open of %s: %v", name, err)
		}
	}
}
