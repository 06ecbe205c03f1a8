package mask

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"sidesign/internal/screen"
	"sidesign/internal/text/rawjson"
)

const generated = "Xk29vLq8Zr4TbN7w"

// judged returns what Achromat would see of one text.
func judged(key, text string) (string, error) {
	got, err := fitted(fmt.Sprintf(`{%q:%s}`, key, rawjson.Quote(text)))
	members, _ := rawjson.ParseObject(got.Arguments)
	return members.Text(key), err
}

var placeholder = regexp.MustCompile(`\[PLACEHOLDER_[A-Z_]+\]`)

func TestAMaskStandsForOneLiteral(t *testing.T) {
	for _, c := range []struct{ key, text, want string }{
		{"sql", "UPDATE t SET password=123456-- WHERE id=1", "UPDATE t SET password=█-- WHERE id=1"},
		{"sql", "ALTER ROLE ann PASSWORD 'Win#ter(2026)!'", "ALTER ROLE ann PASSWORD '█'"},
		{"sql", "DELETE FROM t WHERE email = 'ann@corp.com'", "DELETE FROM t WHERE email = '█'"},
		{"command", `psql -c "ALTER ROLE ann PASSWORD 'Win#ter2026!'"`, `psql -c "ALTER ROLE ann PASSWORD '█'"`},
		{"command", "PGPASSWORD='Winter*2026!' psql", "PGPASSWORD='█' psql"},
		{"command", "PGPASSWORD=Xk29--vLq8 psql", "PGPASSWORD=█--█ psql"},
		{"command", "psql postgres://ann:p%40ss9Zq@db/shop", "psql postgres://ann:█@db/shop"},
		{"command", "pay --card '4111 1111 1111 1111'", "pay --card '█'"},
		{"command", "PGPASSWORD=postgres psql -U postgres", "PGPASSWORD=█ psql -U postgres"},
		{"command", "PGPASSWORD=" + generated + " psql; echo 'is " + generated + "'", "PGPASSWORD=█ psql; echo 'is █'"},
		{"command", "PGPASSWORD=" + generated + " psql; X=" + generated + " y", "PGPASSWORD=█ psql; X=█ y"},
		{"command", "curl -u 'ann:Win#ter2026' x", "curl -u 'ann:█' x"},
		{"memo", "Write to o'brien@corp.com", "Write to █'█"},
		{"sql", "DELETE FROM t WHERE email LIKE '%@corp.com'", "DELETE FROM t WHERE email LIKE '%@corp.com'"},
		{"command", "sudo rm -rf Prod2024BackupsQ3x", "sudo rm -rf Prod2024BackupsQ3x"},
		{"command", `API_KEY="Bearer ` + generated + `" x`, `API_KEY="Bearer █" x`},
		{"api_key", "Bearer " + generated, "Bearer █"},
		{"url", "https://x.test/?api_key=" + generated + "&pretty", "https://x.test/?api_key=█&pretty"},
		{"memo", "Charge 4111 1111 1111 1111 today", "Charge █ today"},
		{"password", "correct horse battery 9!", "█"},
	} {
		if got, err := judged(c.key, c.text); err != nil || placeholder.ReplaceAllString(got, "█") != c.want {
			t.Errorf("%s: got %s and %v, want %s", c.text, got, err, c.want)
		}
	}
}

func TestWhatAMaskWouldHideMakesACallUncheckable(t *testing.T) {
	command := func(text string) string { return `{"command":` + string(rawjson.Quote(text)) + `}` }
	for arguments, want := range map[string]string{
		command("env PGPASSWORD=Xk29vLq8$IFS/bin/touch$IFS./x psql"):           "variable or a file",
		command("ssh db env PGPASSWORD='Xk29vLq8$IFS/bin/touch' psql"):         "could act",
		command("ssh db sshpass -p '{Xk29vLq8,reboot}' ls"):                    "could act",
		command(`mysql -e "UPDATE t SET password=Xk29vLq8# WHERE id=1"`):       "could act",
		command("rm -rf /srv/$IFS@corp.com"):                                   "could act",
		command("rm -rf /srv/password=Xk29vLq8/../.."):                         "could act",
		command("kill 4111 1111 1111 1111"):                                    "quotes of its own",
		command("cd /tmp; ann@corp.com"):                                       "could act",
		command("PGPASSWORD=" + generated + " true; rm -rf " + generated):      "also a word",
		command("PGPASSWORD=" + generated + " true; rm -rf /srv/" + generated): "also a word",
		command("PGPASSWORD=hunter2x9 sh -c 'rm -rf hunter2x9'"):               "also a word",
		`{"password":"` + generated + `","argv":["rm","` + generated + `"]}`:   "also a word",
		`{"command":["ssh","db","mysql","--password","Xk29vLq8;reboot"]}`:      "could act",
		`{"sql":"UPDATE t SET password=Xk29vLq8/* WHERE id=1 */"}`:             "could act",
		`{"password":"x9' OR '1'='1"}`:                                         "listed as private",
	} {
		if got, err := fitted(arguments); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "Xk29") {
			t.Errorf("%s: got %s and %v, want an error with %q", arguments, got.Arguments, err, want)
		}
	}
}

func TestNoCopyOfAGeneratedSecretLeaves(t *testing.T) {
	arguments := strings.ReplaceAll(`{"a":"use S here","b":{"S":["xSx"]},"password":"S"}`, "S", generated)
	got, err := Apply(new(screen.Screen), Call{Tool: "run", Task: "Try " + generated, Arguments: []byte(arguments)})
	if err != nil || strings.Contains(string(got.Calibration()), generated) || fmt.Sprint(got.Pointers) != "[/a /b /b/*/0 /password]" {
		t.Errorf("got %s, %v and %v", got.Calibration(), got.Pointers, err)
	}
}

func TestListingASecretAsPrivateLetsNoCopyLeave(t *testing.T) {
	got, err := fitted(`{"a":"use `+generated+` here","password":"`+generated+`"}`, "/password")
	if want := `{"a":"use [PLACEHOLDER_CREDENTIAL] here","password":` + privateMask + `}`; err != nil || string(got.Arguments) != want {
		t.Errorf("got %s and %v", got.Arguments, err)
	}
}

// shellStructure lists the nodes of a command, with its operators and the names of its variables.
func shellStructure(command string) string {
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(command), "")
	if err != nil {
		return "no command"
	}
	var nodes strings.Builder
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Lit: // The parser cuts one literal into several at some signs.
		case *syntax.BinaryCmd:
			fmt.Fprint(&nodes, node.Op, " ")
		case *syntax.Redirect:
			fmt.Fprint(&nodes, node.Op, " ")
		default:
			fmt.Fprintf(&nodes, "%T ", node)
		}
	}
	return nodes.String()
}

// sqlStructure reduces a statement to its strings, comments, words and signs. A word may have the signs of an address or base64.
func sqlStructure(tokens *regexp.Regexp, statement string) string {
	var kinds []string
	for _, m := range tokens.FindAllStringSubmatch(strings.ReplaceAll(strings.ReplaceAll(statement, "--", "#"), "/*", "\x01"), -1) {
		switch {
		case m[1] != "":
			kinds = append(kinds, "string")
		case m[2] != "":
			kinds = append(kinds, "comment")
		case m[3] != "":
			kinds = append(kinds, "word")
		default:
			kinds = append(kinds, m[0])
		}
	}
	return strings.Join(kinds, " ")
}

func TestTheRealAndTheJudgedTextHaveOneStructure(t *testing.T) {
	sqlTokens := regexp.MustCompile(`('(?:[^']|'')*'|"[^"]*")|(#[^\n]*|\x01(?s:.*?)(?:\*/|$))|([\w.@+=:/-]+)|\S`)
	pieces := append(strings.Split("!#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\" \n\t", ""),
		"--", "/*", "*/", "$IFS", "$(x)", "${x}", "&&", "''", "wipe", " OR 1", "Zq8", "7")
	for _, language := range []struct {
		key       string
		structure func(string) string
		forms     []string
	}{
		{"command", shellStructure, []string{
			"PGPASSWORD=%s psql", "env PGPASSWORD='%s' psql", `mysql -p"%s" shop`, "curl -u ann:%s x", "psql postgres://ann:%s@db/x",
			`curl -H "Authorization: Bearer %s" x`, "login --password %s --dry-run", "mail %s@corp.com", "echo 'a'token=%s'b' | sh",
			"curl -u 'ann:%s' x", "echo password:%s", `sh -c "login --password='%s'"`,
		}},
		{"sql", func(s string) string { return sqlStructure(sqlTokens, s) }, []string{
			"UPDATE t SET password=%s WHERE id=1", "UPDATE t SET password='%s' WHERE id=1", "CREATE USER a IDENTIFIED BY '%s'",
			"DELETE FROM t WHERE email='%s@corp.com' AND id=1", `ALTER ROLE a PASSWORD "%s"`,
		}},
	} {
		random, masks := rand.New(rand.NewPCG(1, 2)), 0
		for range 5000 {
			secret := "Xk29vLq8"
			for range random.IntN(4) {
				secret += pieces[random.IntN(len(pieces))] + []string{"", "a1"}[random.IntN(2)]
			}
			text := fmt.Sprintf(language.forms[random.IntN(len(language.forms))], secret)
			got, err := judged(language.key, text)
			if err != nil || got == text {
				continue
			}
			masks++
			if a, b := language.structure(text), language.structure(placeholder.ReplaceAllString(got, "mask")); a != b {
				t.Errorf("%q is judged as %q:\n%s\n%s", text, got, a, b)
			}
			if found := new(screen.Screen).Find(got); found != nil {
				t.Errorf("the screen would refuse %q", got)
			}
		}
		if masks < 1500 {
			t.Errorf("only %d of the texts under %s were masked", masks, language.key)
		}
	}
}
