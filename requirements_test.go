package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// These are requirements of the project, which docs/architecture.md lists.

func TestTheProgramLinksTheRequiredModules(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	linked := strings.Fields(string(out))
	for _, module := range []string{"github.com/elazarl/goproxy", "golang.org/x/crypto", "go.uber.org/zap", "github.com/caarlos0/env/v11"} {
		if !slices.Contains(linked, module) {
			t.Errorf("the program does not link %s", module)
		}
	}
}

func TestTheTopLevelHasTheRequiredEntries(t *testing.T) {
	for _, name := range []string{"go.mod", "go.sum", "main.go", "proxy", "signer", "pow", "config", "deploy", "Dockerfile", "README.md"} {
		if _, err := os.Stat(name); err != nil {
			t.Error(err)
		}
	}
}

func TestTheSettingsAndTheChainKnowNoProtocolOrStore(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "./config", "./internal/chain").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, foreign := range []string{"internal/achromat", "internal/aigent", "internal/fleet", "go-redis"} {
		if strings.Contains(string(out), foreign) {
			t.Errorf("config or chain depends on %s", foreign)
		}
	}
}
