package redact

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"sidesign/internal/chain"
)

const secret = "sec/ret+sec/ret<="

func hidden(t *testing.T, secrets *Secrets, body io.Reader) io.Reader {
	t.Helper()
	reply, err := secrets.Hide(&chain.Reply{Response: &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"text/event-stream"}}, ContentLength: -1, Body: io.NopCloser(body),
	}}, http.MethodGet)
	if err != nil {
		t.Fatal(err)
	}
	return reply.Body
}

func TestEverySpellingIsHiddenWhereverTheReadsSplitIt(t *testing.T) {
	var secrets Secrets
	secrets.Add(secret)
	secrets.Add("test")
	const (
		text = `sec/ret+` + secret + secret + ` "sec/ret+sec/ret\u003c=" sec\/ret+sec\/ret<= sec%2Fret%2Bsec%2Fret%3C%3D latest "test" {"key":"test"} {\"key\":\"test\"} sec/re`
		want = `sec/ret+PP "P" P P latest "test" {"key":"P"} {\"key\":\"P\"} sec/re`
	)
	for at := range len(text) {
		body := hidden(t, &secrets, io.MultiReader(strings.NewReader(text[:at]), strings.NewReader(text[at:])))
		if err := iotest.TestReader(body, []byte(strings.ReplaceAll(want, "P", Placeholder))); err != nil {
			t.Fatalf("split at %d: %v", at, err)
		}
	}
	if printed := fmt.Sprintf("%v %#v", &secrets, &secrets); strings.Contains(printed, secret) {
		t.Errorf("it prints as %s", printed)
	}
}

func TestAnyByteOfAKeyMayBeEscaped(t *testing.T) {
	const key = "as_live_0123456789abcdef"
	var secrets Secrets
	secrets.Add(key)
	for _, format := range []string{`\u%04x`, `\u%04X`, `\\u%04x`, `%%%02X`, `%%%02x`, `%%25%02X`, `&#%d;`, `&#x%X;`} {
		var all string
		spellings := []string{strings.ReplaceAll(key, "_", fmt.Sprintf(format, '_'))}
		for i, c := range key {
			all += fmt.Sprintf(format, c)
			spellings = append(spellings, key[:i]+fmt.Sprintf(format, c)+key[i+1:])
		}
		for _, spelling := range append(spellings, all) {
			got, err := io.ReadAll(hidden(t, &secrets, iotest.OneByteReader(strings.NewReader(`{"e":"bad `+spelling+` 100% \n"}`))))
			if want := `{"e":"bad ` + Placeholder + ` 100% \n"}`; string(got) != want || err != nil {
				t.Errorf("%s became %s, %v", spelling, got, err)
			}
		}
	}
}

func TestAnEventIsNotHeldBackAndACutSecretIs(t *testing.T) {
	var secrets Secrets
	cut := errors.New("cut")
	body := hidden(t, &secrets, io.MultiReader(strings.NewReader("data: s\n\n"), strings.NewReader(secret[:15]), iotest.ErrReader(cut)))
	secrets.Add(secret) // The stream is open already.
	first := make([]byte, 100)
	if n, _ := body.Read(first); string(first[:n]) != "data: s\n\n" {
		t.Errorf("the first read gave %q", first[:n])
	}
	if rest, err := io.ReadAll(body); len(rest) > 0 || !errors.Is(err, cut) {
		t.Errorf("the rest is %q, %v", rest, err)
	}
}

func TestABodyThatCannotBeCheckedIsNotPassedOn(t *testing.T) {
	var secrets Secrets
	secrets.Add(secret)
	for _, coding := range []string{"br", "gzip"} {
		reply := &chain.Reply{Response: &http.Response{Header: http.Header{"Content-Encoding": {coding}}, Body: io.NopCloser(strings.NewReader(secret))}}
		if _, err := secrets.Hide(reply, http.MethodPost); err == nil || !chain.ErrorFrom(err, http.MethodPost).MayHaveRun() {
			t.Errorf("%s: got %v", coding, err)
		}
	}
}

func FuzzAStreamHidesTheSecretAndNothingElse(f *testing.F) {
	f.Add("data: ", "\n\n", 3)
	f.Add("sec/ret+", "sec/re", 1)
	f.Fuzz(func(t *testing.T, before, after string, split int) {
		var secrets Secrets
		secrets.Add(secret)
		for _, text := range []string{before + secret + after, before + after} {
			at := int(uint(split) % uint(len(text)+1))
			got, err := io.ReadAll(hidden(t, &secrets, io.MultiReader(strings.NewReader(text[:at]), strings.NewReader(text[at:]))))
			if want := replace([]byte(text), secrets.current()); err != nil || string(got) != string(want) || strings.Contains(string(got), secret) {
				t.Errorf("split at %d, %q became %q, %v", at, text, got, err)
			}
		}
	})
}
