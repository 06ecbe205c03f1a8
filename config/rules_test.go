package config

import (
	"strings"
	"testing"
)

func TestOnlyARelaysListenerRefusesRules(t *testing.T) {
	relay := []string{"SIDESIGN_SIGNER_URL=https://signer.example", "SIDESIGN_SIGNER_TOKEN_FILE=rules_test.go", "SIDESIGN_RULES_FILE=a.toml"}
	for purpose, want := range map[Purpose]bool{Serve: true, Run: true, Hook: false, Guard: false, Read: false} {
		_, err := Resolve(relay, Command{Purpose: purpose})
		if (err != nil) != want || want && !strings.Contains(err.Error(), "SIDESIGN_RULES_FILE") {
			t.Errorf("purpose %d: got %v", purpose, err)
		}
	}
}
