package rules

import (
	"path/filepath"
	"testing"
)

func TestTheRulesThatShipPassTheirOwnTests(t *testing.T) {
	examples, err := filepath.Glob("../../../examples/guard/*.toml")
	if err != nil || examples == nil {
		t.Fatal("no examples were found: ", err)
	}
	for _, name := range append(examples, CodingAgent) {
		file, err := ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		if len(file.Tests) == 0 {
			t.Errorf("%s has no tests", name)
		}
		for _, test := range file.Tests {
			if err := test.Run(file.Rules); err != nil {
				t.Errorf("%s:%d: %v", name, test.Line, err)
			}
		}
	}
}

func TestAPersonMayOverrideEachBuiltInCheck(t *testing.T) {
	rules, err := Load(CodingAgent)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range rules {
		if r.Action == Check && !r.Override {
			t.Errorf("the rule at %s does not set override", r.Where())
		}
	}
}
