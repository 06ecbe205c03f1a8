package audit

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/zap"

	"sidesign/internal/achromat/receipt"
	"sidesign/signer"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func read(path string) string { return string(must(os.ReadFile(path))) }

// verify returns the number of the first bad line, or zero.
func verify(t *testing.T, text, receiptKey string) (Report, int) {
	v := must(NewVerifier(nil, must(receipt.ParseKeys([]string{receiptKey}))))
	inputs := Inputs{newInput("file", strings.NewReader(text))}
	defer inputs.Close()
	chain := append(v.Verify(t.Context(), inputs), new(Report))[0]
	if bad, ok := errors.AsType[*BadLine](chain.Fault); ok {
		return *chain, bad.Number
	}
	return *chain, 0
}

func TestTheStoredFormatVerifiesAndEachChangeShows(t *testing.T) {
	text, key := read("testdata/v1.jsonl"), read("testdata/receipt-key")
	for _, saved := range []string{text, byteOrderMark + strings.ReplaceAll(text, "\n", "\r\n\r\n")} {
		if report, bad := verify(t, saved, key); bad != 0 || report.Records != 8 || report.Receipts[receipt.Verified] != 1 {
			t.Errorf("bad line %d, %+v", bad, report)
		}
	}
	kid, _, _ := strings.Cut(key, "=")
	if _, bad := verify(t, text, kid+"="+strings.Repeat("ab", 32)); bad != 3 {
		t.Errorf("a receipt that is now invalid: bad line %d", bad)
	}
	all := slices.Collect(strings.Lines(text))
	for i := 1; i < len(all)-1; i++ {
		for _, changed := range []string{"", strings.Replace(all[i], `"time":"2`, `"time":"1`, 1), all[i][:40] + "\n", all[i+1] + all[i]} {
			if _, bad := verify(t, strings.Join(all[:i], "")+changed+strings.Join(all[i+1:], ""), key); bad != i+1 {
				t.Errorf("line %d became %.50q: bad line %d", i+1, changed, bad)
			}
		}
	}
}

func TestTheChainSurvivesAKillAtAnyByteAndATruncation(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit")
	write := func(start string) string {
		if err := os.WriteFile(path, []byte(start), 0o600); err != nil {
			t.Fatal(err)
		}
		must(must(newFile(path, false)).append(batch{records: []record{{Event: eventOutcome, Client: "é"}}, key: signer.GenerateKey()}))
		return read(path)
	}
	first := write("")
	both := first + write("")
	for n := len(first); n <= len(both); n++ {
		// A kill comes before the lock file is told of the record.
		if err := os.WriteFile(lockPath(path), []byte(" "+hashOf(trimLine([]byte(first)))), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{both[:n], write(both[:n])} {
			if _, bad := verify(t, text, ""); bad != 0 {
				t.Fatalf("bad line %d in %s", bad, text)
			}
		}
	}
	if _, bad := verify(t, write(first+strings.Replace(both[len(first):len(both)-1], "é", `"`, 1)), ""); bad != 2 {
		t.Errorf("an edit passed for a torn line: bad line %d", bad)
	}
}

func TestACutShowsOnceMoreIsWritten(t *testing.T) {
	for _, lockIsDeleted := range []bool{false, true} {
		for _, rest := range []string{"", `{"v":1,"ti`} {
			path := filepath.Join(t.TempDir(), "audit")
			f := must(newFile(path, false))
			write := func() { must(f.append(batch{records: []record{{Event: eventOutcome}}, key: signer.GenerateKey()})) }
			write()
			kept := read(path)
			write()
			if err := os.WriteFile(path, []byte(kept+rest), 0o600); err != nil || lockIsDeleted && os.Remove(lockPath(path)) != nil {
				t.Fatal("cannot cut the file")
			}
			write()
			if _, bad := verify(t, read(path), ""); bad != 2 {
				t.Errorf("bad line %d in %s", bad, read(path))
			}
		}
	}
}

func FuzzReaders(f *testing.F) {
	f.Add(`{"v":1,"client":"\u001b[2J\u009b","request":{"size":1,"text":"\\u202e\r"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if report, _ := verify(t, text, ""); report.Records > 0 {
			t.Error("a record that nobody signed was accepted")
		}
		var out bytes.Buffer
		inputs := Inputs{newInput("file", strings.NewReader(text))}
		defer inputs.Close()
		_ = (&Printer{Out: &out, Skip: func(*BadLine) {}}).Print(t.Context(), inputs)
		if strings.ContainsAny(out.String(), "\x1b\r\u009b\u202e") {
			t.Errorf("a control character in %q", &out)
		}
	})
}

func BenchmarkCommit(b *testing.B) {
	key := signer.GenerateKey()
	w := startWriter(must(newFile(filepath.Join(b.TempDir(), "audit"), false)), func() signer.Signer { return key }, zap.NewNop())
	defer func() { _ = w.close() }()
	b.SetParallelism(16)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := w.commit(record{Event: eventSending}); err != nil {
				b.Error(err)
			}
		}
	})
}
