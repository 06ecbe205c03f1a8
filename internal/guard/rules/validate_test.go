package rules

import (
	"reflect"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

func TestAMisuseOfCommandsActionsOrTestsIsAFaultWithItsLine(t *testing.T) {
	const block, test = "[[rule]]\naction = 'block'\n", goodRule + "[[test]]\n"
	const push = block + "commands = ['git push']\n"
	for text, want := range map[string]string{
		block:                                       "line 1: tools must list",
		block + "commands = []":                     "line 3: commands is empty",
		block + "commands = 'git push'":             "commands, clients and private are [lists]",
		block + "commands = ['']":                   `line 3: the pattern "" is empty`,
		block + "commands = ['curl | sh']":          `line 3: the pattern "curl | sh"`,
		block + "commands = ['kubectl|helm']":       "would fit no command",
		block + "commands = ['kubectl, helm']":      "would fit no command",
		block + "commands = ['^kubectl']":           "would fit no command",
		block + "commands = ['Bash(git push:*)']":   "would fit no command",
		block + "commands = ['kubectl:*']":          "ends in :*",
		block + "commands = ['git push –f']":        "a long dash",
		block + "commands = ['git\u00a0push']":      "U+00A0",
		block + "command = 'git push'":              `line 3: "rule.command" is not a key`,
		block + "tools = ['Bash:*']":                `line 3: tools must list`,
		block + "tools = ['Bash(git push)']":        `commands = ["git push"]`,
		push + "tools = []":                         "line 4: tools must list",
		push + "clients = []":                       "line 4: clients is empty",
		push + "clients = ['a, b']":                 "line 4: clients must list",
		push + "clients = ['*']":                    "line 4: clients must list",
		push + "override = true":                    "line 4: override is for a rule that checks",
		push + "unavailable = 'allow'":              "line 4: unavailable is for a rule that checks",
		push + `message = "a\u001bb"`:               "line 4: the message has a control character",
		push + "action = 'ask'":                     "line 4: this rule has action already",
		push + "expect = 'block'":                   "line 4: expect is a key of a test",
		push + "[rule.facts]\nclients = ['a']":      "line 5: clients is below [rule.facts]",
		goodRule + "[rule.match]\naction = 'block'": "line 6: action is below [rule.match]",
		goodRule + "action = 'deny'":                "line 5: action must be",
		goodRule + "message = 'No.'":                "line 5: message is told only for",
		goodRule + "override = 'true'":              "line 5: ",
		"[[rule]]\ncommands = ['helm']":             "line 1: a rule that asks Achromat needs a domain",

		test + "expect = 'run'":                                            "line 5: a test needs a command",
		test + "command = 'ls'":                                            "line 5: expect must be",
		test + "command = 'ls'\nexpect = 'allow'":                          "line 7: expect must be",
		test + "command = 'ls'\nExpect = 'run'":                            `line 7: write "Expect" in lower case`,
		test + "command = 'ls'\nexpect = 'run'\narguments = { a = 1 }":     "line 8: a test has a command or arguments",
		test + "tool = 'a'\nexpect = 'run'\narguments = { a = nan }":       "line 8: an argument must be",
		test + "tool = 'a'\nexpect = 'run'\nclient = 'a b'":                "line 8: a client's name",
		test + "tool = 'a'\nexpect = 'run'\nprivate = ['/a']":              `line 8: "private" is not a key of a [[test]]`,
		goodRule + "[test]\ntool = 'a'\n[test]\ntool = 'b'":                "line 5: write [[test]] with two brackets",
		test + "tool = 'a'\nexpect = 'run'\n" + push + "clients = ['a b']": "line 11: clients must list",
	} {
		if _, err := rulesOf(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %s", text, err, want)
		}
	}
}

func TestAFactOfFormat1MayHaveTheNameOfALaterKey(t *testing.T) {
	rules := mustRead(t, goodRule+"[rule.facts]\naction = 'run'\nmessage = 'hello'\nclients = 3")
	choice := rules.For(shellCall("ls"))
	if got := string(choice.Call().Facts.JSON()); choice.Action != Check || got != `{"action":"run","clients":3,"message":"hello"}` {
		t.Errorf("the action is %s, and the facts are %s", choice.Action, got)
	}
}

// A hook trusts the built-in rules, so this is where they are validated.
func TestTheShortWayReadsTheBuiltInRulesAsTheFullWayDoes(t *testing.T) {
	file, err := ReadFile(CodingAgent)
	if err != nil {
		t.Fatal(err)
	}
	trusted, err := Load(CodingAgent)
	if err != nil {
		t.Fatal(err)
	}
	describe := func(rules Rules) (all []string) {
		for _, r := range rules {
			text, err := toml.Marshal(r)
			if err != nil {
				t.Fatal(err)
			}
			all = append(all, r.Where()+"\n"+string(text))
		}
		return all
	}
	if got, want := describe(trusted), describe(file.Rules); !reflect.DeepEqual(got, want) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func BenchmarkLoadingTheBuiltInRulesForOneCall(b *testing.B) {
	for b.Loop() {
		rules, err := Load(CodingAgent)
		if err != nil || rules.For(shellCall("cd api && go test ./... | tail -20")) != nil {
			b.Fatal("a rule fits, or none has loaded: ", err)
		}
	}
}
