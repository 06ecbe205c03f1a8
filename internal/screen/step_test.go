package screen

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/text/encoding/unicode"

	"sidesign/internal/achromat"
	"sidesign/internal/chain"
)

const (
	recall, calibrate = "/api/v1/recall", "/api/v1/calibrate"

	callersToken, heldKey = "a-token-of-the-callers-own", "a-key-of-aigent-sphere"

	benchBody = `{"domain":"fintech","tool":"send_wire","task_description":"Pay the open invoice of a supplier by wire transfer","arguments":{"amount":1200}}`
)

// A rig is the step before a service that answers 200.
type rig struct {
	*Step
	service *chain.Service
	reply   *chain.Reply
}

func newRig(t testing.TB, mode Mode, patternsFile string) *rig {
	t.Helper()
	patterns, err := ParsePatterns([]byte(patternsFile))
	if err != nil {
		t.Fatal(err)
	}
	screen := &Screen{AIgentKey: func() string { return heldKey }}
	screen.SetPatterns(patterns)
	r := &rig{Step: NewStep(screen, mode, prometheus.NewRegistry()), service: achromat.Describe(nil, nil), reply: chain.OwnReply(chain.FromProxy, nil)}
	r.service.Transport = answer{r.reply}
	return r
}

type answer struct{ reply *chain.Reply }

func (a answer) Handle(context.Context, *chain.Request) (*chain.Reply, error) {
	return a.reply, nil
}

type outcome struct {
	*chain.Request
	refusal *chain.Error
	warned  bool
}

func (r *rig) post(target, body string, encoding ...string) outcome {
	path, query, _ := strings.Cut(target, "?")
	req := r.service.NewRequest(chain.Principal{Credential: chain.Credential{Token: callersToken}}, http.MethodPost, &url.URL{Path: path, RawQuery: query})
	req.Body, req.Header = []byte(body), http.Header{"Content-Encoding": encoding}
	r.reply.Header.Del(chain.WarningHeader)
	if _, err := r.Handle(context.Background(), req, r.service.Transport); err != nil {
		return outcome{Request: req, refusal: chain.ErrorFrom(err, req.Method)}
	}
	return outcome{Request: req, warned: r.reply.Header.Get(chain.WarningHeader) == "personal-data"}
}

func quote(s string) string {
	text, _ := json.Marshal(s)
	return string(text)
}

func withArguments(arguments string) string {
	return `{"domain":"fintech","tool":"send_wire","task_description":"Pay the open invoice","arguments":` + arguments + `}`
}

func withValue(s string) string { return withArguments(`{"note":` + quote(s) + `}`) }

func zip(s string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(s))
	_ = w.Close()
	return b.String()
}

func eachByte(format, s string) (escaped string) {
	for _, c := range []byte(s) {
		escaped += fmt.Sprintf(format, c)
	}
	return escaped
}

func wide(order unicode.Endianness, mark unicode.BOMPolicy, s string) string {
	text, _ := unicode.UTF16(order, mark).NewEncoder().String(s)
	return text
}

func TestNothingHidesAMatch(t *testing.T) {
	t.Parallel()
	r := newRig(t, Strict, `ticket \bCASE-\d{6}\b`)
	secrets := map[string]Kind{"CASE-123456": "ticket", "nobody@example.com": EmailAddress, "+1 415 555 0123": PhoneNumber}
	for _, s := range credentialCorpus() {
		secrets[s.text] = s.kind
	}
	for secret, kind := range secrets {
		plain, escaped := withValue(secret), `"`+eachByte(`\u%04x`, secret)+`"`
		for way, request := range map[string][2]string{
			"plain":            {calibrate, plain},
			"escaped":          {calibrate, withArguments(`{"a":` + escaped + `}`)},
			"after a newline":  {calibrate, withValue("x\n" + secret)},
			"JSON in JSON":     {calibrate, withValue(quote(quote("x\n" + secret)))},
			"percent, twice":   {calibrate, withValue("next%253D" + eachByte("%%25%02X", secret))},
			"a key":            {recall, withArguments(`{` + escaped + `:{"a":` + quote(dummy("AKIA", 16)) + `}}`)},
			"a top-level key":  {calibrate, `{` + escaped + `:` + escaped + `}`},
			"nested":           {calibrate, withArguments(strings.Repeat(`{"a":[`, 20) + escaped + strings.Repeat(`]}`, 20))},
			"too deep to read": {calibrate, strings.Repeat(`[`, 10_001) + escaped + strings.Repeat(`]`, 10_001)},
			"repeated":         {calibrate, `{"arguments":{"a":` + escaped + `,"a":1},"arguments":{}}`},
			"marked":           {calibrate, "\uFEFF" + withArguments(escaped)},
			"UTF-16":           {calibrate, wide(unicode.LittleEndian, unicode.UseBOM, withValue("中"+secret))},
			"UTF-16, unmarked": {calibrate, wide(unicode.BigEndian, unicode.IgnoreBOM, withArguments(escaped))},
			"a false mark":     {calibrate, "\xff\xfe" + plain},
			"cut short":        {calibrate, `{"a":"\n` + escaped[1:len(escaped)-1]},
			"unpaired quotes":  {calibrate, `{"a:` + escaped + `}`},
			"a second value":   {calibrate, `{}` + plain},
			"a form":           {calibrate, "a=" + url.QueryEscape(secret)},
			"gzip":             {calibrate, zip(plain)},
			"gzip, cut":        {calibrate, strings.TrimSuffix(zip(plain)+"!", zip(plain)[len(zip(plain))-8:]+"!")},
			"after gzip":       {calibrate, zip("{}") + plain},
			"a query":          {"/api/v1/search?q=" + url.QueryEscape(secret), ""},
			"a query's name":   {recall + "?a;%&" + eachByte("%%%02x", secret), benchBody},
			"MCP":              {"/mcp", `[{"params":{"arguments":` + escaped + `}}]`},
			"a mistyped route": {"/api/v1/calibrat", plain},
		} {
			refusal := r.post(request[0], request[1]).refusal
			if refusal == nil || refusal.Status != 400 || refusal.Code != "INVALID_REQUEST" || !strings.Contains(refusal.Message, string(kind)) {
				t.Errorf("%s, %s: got %+v", kind, way, refusal)
			} else if strings.Contains(fmt.Sprint(*refusal), secret) {
				t.Errorf("%s, %s: the refusal quotes the match: %+v", kind, way, *refusal)
			}
		}
	}
}

func TestARefusalSaysWhatAndWhere(t *testing.T) {
	t.Parallel()
	key := quote(dummy("AKIA", 16))
	for _, c := range [][4]string{
		{calibrate, withArguments(`{"x":[1,2],"items":[0,{"id":` + key + `}]}`), "arguments", "arguments.items[1].id"},
		{recall, withArguments(`{"a b":{` + key + `:1}}`), "arguments", "a key of arguments.*"},
		{recall, `{"task_description":` + key + `}`, "task_description", "task_description"},
		{recall, `{` + key + `:1}`, "", "a key of the body"},
		{recall, `{"a":` + key, "", "the body"},
		{"/api/v1/search?q=" + dummy("AKIA", 16), "", "q", "the query"},
		{"/api/v1/feed/" + dummy("AKIA", 16), "", "", "the URL's path"},
	} {
		want := chain.Detail{Path: c[2], Message: "found aws-key-id in " + c[3] + "; send [PLACEHOLDER_CREDENTIAL] in its place"}
		if got := newRig(t, Credentials, "").post(c[0], c[1]).refusal; got == nil || len(got.Details) != 1 || got.Details[0] != want {
			t.Errorf("%s %s: got %#v, want %v", c[0], c[1], got, want)
		}
	}
}

func TestEachModeTreatsEachFindingAsDocumented(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ path, body, want string }{ // off, credentials, standard, strict
		{calibrate, benchBody, "sent sent sent sent"},
		{recall, benchBody, "sent sent sent changed"},
		{recall, withValue(dummy("AKIA", 16)), "sent refused refused refused"},
		{calibrate, withValue("CASE-1"), "sent refused refused refused"},
		{calibrate, `{"a":"CASE-1",}`, "sent refused refused refused"},
		{calibrate, withValue("a@example.com"), "sent warned refused refused"},
		{calibrate, withArguments(`{"card":4111111111111111}`), "sent warned refused refused"},
		{calibrate, withArguments(`{"card":4.111111111111111E+15}`), "sent warned refused refused"},
		{calibrate, withArguments(`{"card":4111111111111111.0}`), "sent warned refused refused"},
		{calibrate, withArguments(`{"rate":4.111111111111111e-15,"n":1.0000000e9223372036854775807}`), "sent sent sent sent"},
		{recall, withValue("a@example.com"), "sent sent changed changed"},
		{recall, zip(withValue("a@example.com")), "sent sent refused refused"},
		{recall, withArguments(`{"a@example.com":1}`), "sent warned refused refused"},
		{recall, `{"task_description":"Write to a@example.com"}`, "sent warned refused refused"},
		{recall, `{"arguments":{"a":1}`, "sent sent sent refused"},
		{recall, zip(benchBody), "sent sent sent refused"},
		{calibrate, zip(benchBody), "sent sent sent sent"},
		{calibrate, zip(zip(benchBody)), "sent refused refused refused"},
		{calibrate, zip(strings.Repeat(" ", maxInflated+1)), "sent refused refused refused"},
		{recall, withArguments(`{"a":[` + strings.Repeat("0,", 3274) + `0],"\u00e9":0}`), "sent sent sent refused"},
		{recall, withArguments(`{"abcd":[` + strings.Repeat("0,", 3272) + `0],"\u00e9\u00e9":[]}`), "sent sent sent refused"},
		{recall, withArguments(`{"abc":[` + strings.Repeat("0,", 3272) + `0],"\u00e9\u00e9":[]}`), "sent sent sent changed"},
	} {
		var got []string
		for _, mode := range []Mode{Off, Credentials, Standard, Strict} {
			switch o := newRig(t, mode, `ticket ^CASE-\d$`).post(c.path, c.body); {
			case o.refusal != nil:
				got = append(got, "refused")
			case o.warned:
				got = append(got, "warned")
			case string(o.Body) != c.body:
				got = append(got, "changed")
			default:
				got = append(got, "sent")
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s %.140q: got %v, want %s", c.path, c.body, got, c.want)
		}
	}
	if newRig(t, Credentials, "").post(calibrate, "x", "br").refusal == nil {
		t.Error("a body that the screen cannot decode was sent")
	}
}

func TestStrictBlanksOnlyTheValuesOfARecall(t *testing.T) {
	t.Parallel()
	got := newRig(t, Strict, "").post(recall, "\uFEFF"+`{ "arguments":"x", "tool" : "t", "\u0061rguments": {"a" : 1e3, "b\"":[true,"}",{"c":[]}]} }`)
	if want := "\uFEFF" + `{ "arguments":null, "tool" : "t", "\u0061rguments": {"a":null,"b\"":[null,null,{"c":[]}]} }`; string(got.Body) != want {
		t.Errorf("sent %s, want %s", got.Body, want)
	}
}

func TestStandardMasksPersonalDataInARecallAndSaysWhere(t *testing.T) {
	t.Parallel()
	r := newRig(t, Standard, "")
	got := r.post(recall, withArguments(`{"to": "Ada <ada@example.org>", "n": 1.0, "card": 4111111111111111}`))
	want := withArguments(`{"to": "Ada <[PLACEHOLDER_EMAIL_ADDRESS]>", "n": 1.0, "card": "[PLACEHOLDER_CARD_NUMBER]"}`)
	if string(got.Body) != want {
		t.Errorf("sent %s, want %s", got.Body, want)
	}
	if got := r.reply.Header.Get(chain.MaskedHeader); got != "/arguments/to=email-address, /arguments/card=card-number" {
		t.Errorf("the reply lists %q", got)
	}
	many := r.post(recall, withArguments(`{"a":[`+strings.Repeat(`"a@b.cd",`, 1000)+`1]}`))
	if many.refusal != nil || len(many.Fields().Get("arguments")) > maxArguments || strings.Contains(string(many.Body), "@") {
		t.Errorf("got %v for %d bytes of arguments", many.refusal, len(many.Fields().Get("arguments")))
	}
}

func TestManyFindingsOfOneKindHideNoOther(t *testing.T) {
	t.Parallel()
	many := `"a":[` + strings.Repeat(`"a@b.cd",`, 2*maxAlike)
	for _, body := range []string{
		withArguments(`{` + many + quote(dummy("AKIA", 16)) + `]}`),
		withArguments(`{` + many + `0],"c@d.ef":0}`),
		`{"arguments":{` + many + `0]},"task_description":"Write to c@d.ef"}`,
	} {
		if newRig(t, Standard, "").post(recall, body).refusal == nil {
			t.Errorf("sent what ends in %s", body[len(body)-40:])
		}
	}
	got := newRig(t, Standard, "").post(recall, withArguments(`{`+many+`0]}`))
	if n := strings.Count(string(got.Body), EmailAddress.Placeholder()); n != 2*maxAlike {
		t.Errorf("%d addresses were masked", n)
	}
}

func TestLabelsAreSafeToShowInEveryMode(t *testing.T) {
	t.Parallel()
	long := "x" + strings.Repeat("é", 40)
	for _, mode := range []Mode{Off, Credentials, Standard, Strict} {
		for tool, want := range map[string]string{"pay": "pay", long: long[:63], long + " " + heldKey: "", "a@example.com": ""} {
			got := newRig(t, mode, "").post(recall, `{"domain":"fintech","tool":`+quote(tool)+`}`).Outcome
			if got.Domain != "fintech" || got.Tool != want {
				t.Errorf("mode %s, tool %q: got %+v", mode, tool, got)
			}
		}
	}
}

func TestACredentialIsKnownEvenWhileTheScreenIsOff(t *testing.T) {
	t.Parallel()
	r := newRig(t, Off, "")
	for body, want := range map[string]bool{benchBody: false, withValue("a@example.com"): false, zip(withValue(heldKey)): true} {
		if got := r.post(calibrate, body).Outcome.HoldsCredential; got != want {
			t.Errorf("%q: got %v", body, got)
		}
	}
}

func TestABadPatternsFileGivesItsLineAndQuotesNothing(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"hunter2", "a (hunter2", "a/b hunter2", "a (hunter2)?", "a (?=hunter2)"} {
		for _, newline := range []string{"\n", "\r\n", "\r"} {
			_, err := ParsePatterns([]byte(strings.Join([]string{"\uFEFF# ours", "", " good\ta[ ]b ", line}, newline)))
			if err == nil || !strings.HasPrefix(err.Error(), "line 4: ") || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: got %v", line, err)
			}
		}
	}
	if newRig(t, Credentials, "iban ^NL\\d+$\r\n").post(calibrate, withValue("NL1")).refusal == nil {
		t.Error("a pattern that is named like personal data did not refuse")
	}
}

func FuzzTheStep(f *testing.F) {
	for _, seed := range []string{benchBody, withValue(`a\\n%2541`), withArguments(`[{"a":[1.5e10,"\ud83d\ude00"]}]`), zip(benchBody), "\xff\xfe{\x00", withValue("a://b:[C]@d.ef")} {
		f.Add(seed)
	}
	lenient, strict := newRig(f, Credentials, ""), newRig(f, Strict, "a ^zz$")
	f.Fuzz(func(t *testing.T, body string) {
		if got := lenient.post(calibrate+"?"+body, body); string(got.Body) != body {
			t.Errorf("sent %q", got.Body)
		}
		if got := strict.post(recall, body); got.refusal == nil && got.Fields() == nil {
			t.Errorf("strict sent %q", got.Body)
		}
		secret := dummy("AKIA", 16)
		for _, holder := range []string{body + " " + secret + " ", withValue(body + " " + secret), " " + secret + " " + body} {
			if got := lenient.post(calibrate, holder).refusal; got == nil || strings.Contains(string(got.JSON()), secret) {
				t.Errorf("%q: got %v", holder, got)
			}
		}
	})
}

// BenchmarkStep includes parsing the call.
func BenchmarkStep(b *testing.B) {
	run := func(name string, mode Mode, path, body string) {
		b.Run(name, func(b *testing.B) {
			r := newRig(b, mode, "")
			req, data := r.post(path, body).Request, []byte(body)
			b.ReportAllocs()
			for b.Loop() {
				req.SetBody(data)
				_, _ = r.Handle(context.Background(), req, r.service.Transport)
			}
		})
	}
	run("140 bytes", Standard, recall, benchBody)
	run("64 KiB of prose", Standard, calibrate, withValue(strings.Repeat("Pay the supplier 1200.50 by wire, ", 1920)))
	run("140 bytes, strict", Strict, recall, benchBody)
	fill := func(unit string) string { return strings.Repeat(unit, (64<<10-128)/len(unit)) }
	for _, unit := range append(repeatedUnits(), "a@b.cd ", "git@b.cd ", "a://b:*@", "sdsn_", "Basic YWJjZGVmZ2hp ", "%25", `\\`, `\u0041`, "4111111111111111 ") {
		// The escape at the end has the text decoded and read a second time.
		run("64 KiB string of "+unit, Standard, calibrate, withArguments(`{"a":"`+strings.ReplaceAll(fill(unit), `"`, `\"`)+`\n%41"}`))
	}
	for _, unit := range []string{`1,`, `"-p",`, `"",`, `"\\n",`, `"%41aaaaa",`, `{"a":1},`, `4.00000e15,`, `"a@b.cd",`, quote(dummy("AKIA", 16)) + ","} {
		run("64 KiB array of "+unit, Standard, recall, withArguments(`[`+fill(unit)+`1]`))
	}
	run("64 KiB of members", Strict, recall, `{`+fill(`"":1,`)+`"":1}`)
	run("64 KiB of nesting", Credentials, calibrate, fill("["))
	run("64 KiB of form", Credentials, calibrate, fill("1+")+"%41")
	run("64 KiB of gzip", Credentials, calibrate, zip(withValue(fill("1 "))))
}
