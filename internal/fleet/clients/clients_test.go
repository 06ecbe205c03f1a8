package clients

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"sidesign/internal/chain"
)

// clientLine admits name with the token "token-of-" + name.
func clientLine(name string) string {
	return fmt.Sprintf("%s sha256:%x", name, sha256.Sum256([]byte("token-of-"+name)))
}

func handEdited() map[string]string {
	a, b := clientLine("a"), clientLine("b.2_x-y")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "\r\n" + b + "\r\n")
	return map[string]string{
		"as written":       a + "\n" + b + "\n",
		"no final newline": b + "\n" + a,
		"CRLF and BOM":     "\uFEFF" + a + "\r\n" + b + "\r\n",
		"CR":               "# ours\r" + a + "\r" + b + "\r",
		"UTF-16":           utf16,
		"comments":         "# caf\xe9\n\n" + a + " # the first\n  #" + clientLine("gone") + "\n" + b + "#",
		"spacing":          " \t" + strings.Replace(a, " ", " \t ", 1) + " \n\t\n" + strings.Replace(b, " ", "\u00a0", 1),
		"hash in capitals": "a" + strings.ToUpper(a[1:]) + "\n" + b,
	}
}

func TestAClientsFileSurvivesHandEdits(t *testing.T) {
	t.Parallel()
	for name, file := range handEdited() {
		clients, err := Parse([]byte(file))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		if got, _ := clients.Lookup("token-of-a"); got != "a" || !slices.Equal(clients.Names(), []string{"a", "b.2_x-y"}) {
			t.Errorf("%s: the token is %q's, among %q", name, got, clients.Names())
		}
	}
}

func TestOnlyAClientsOwnTokenAdmits(t *testing.T) {
	t.Parallel()
	const hashOfNothing = "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	for _, file := range []string{"", clientLine("a") + "\nunset " + hashOfNothing} {
		clients, err := Parse([]byte(file))
		if err != nil {
			t.Fatal(err)
		}
		for _, token := range []string{"", "a", "token-of-", "token-of-a ", "TOKEN-OF-A", clientLine("a")[2:]} {
			if name, ok := clients.Lookup(token); ok {
				t.Errorf("%q admits %s", token, name)
			}
		}
	}
}

func TestABadLineIsNamedAndNotQuoted(t *testing.T) {
	t.Parallel()
	hash := clientLine("other")[len("other "):]
	for line, want := range map[string]string{
		"planted":                            "expected a name and a hash",
		"planted " + hash + " planted":       "start a comment with #",
		"b sdsn_planted":                     "holds a token",
		"sdsn_planted " + hash:               "holds a token",
		"b planted":                          "64 hex digits",
		"b " + hash[len("sha256:"):]:         "64 hex digits",
		"b " + hash[:len(hash)-2]:            "64 hex digits",
		"planted@ " + hash:                   "name is 1 to 64",
		"-planted " + hash:                   "name is 1 to 64",
		strings.Repeat("b", 65) + " " + hash: "name is 1 to 64",
		"planted" + clientLine("a")[1:]:      "line 1 has the same hash",
	} {
		_, err := Parse([]byte(clientLine("a") + "\r\n\r\n" + line))
		if err == nil || !strings.HasPrefix(err.Error(), "line 3: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "planted") {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func fileWith(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "clients")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func contentOf(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func clientsIn(t *testing.T, path string) *File {
	clients, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return clients
}

func mustAdd(t *testing.T, path, name string) string {
	t.Helper()
	token, err := Add(t.Context(), path, name)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func TestAddingCreatesTheFileAndStoresOnlyAHash(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "new", "clients")
	token := mustAdd(t, path, "a")
	if name, _ := clientsIn(t, path).Lookup(token); name != "a" || strings.Contains(contentOf(t, path), token[len(tokenPrefix):]) {
		t.Errorf("the token is %q's, and the file is %q", name, contentOf(t, path))
	}
	if !strings.HasPrefix(token, "sdsn_") || url.QueryEscape(token) != token {
		t.Errorf("the token is %q", token)
	}
}

func TestEditsLeaveTheRestOfTheFileAlone(t *testing.T) {
	t.Parallel()
	a, b := clientLine("a"), clientLine("b")
	path := fileWith(t, "\uFEFF"+a+" # goes\r\n\r\n# a café\r\n  "+b+"\t# stays")
	mustAdd(t, path, "c")
	if err := Remove(t.Context(), path, "a"); err != nil {
		t.Fatal(err)
	}
	kept, added, _ := strings.Cut(contentOf(t, path), "c sha256:")
	if kept != "\uFEFF\r\n# a café\r\n  "+b+"\t# stays\r\n" || added[64:] != "\r\n" {
		t.Errorf("the file is %q", contentOf(t, path))
	}
}

func TestEditsKeepASymlinkAndTheMode(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("needs symlinks and file modes")
	}
	dir := t.TempDir()
	link, target := filepath.Join(dir, "link"), filepath.Join(dir, "target")
	if err := os.Symlink("target", link); err != nil {
		t.Fatal(err)
	}
	mustAdd(t, link, "a")
	if err := os.Chmod(target, 0o640); err != nil {
		t.Fatal(err)
	}
	mustAdd(t, link, "b")
	info, _ := os.Stat(target)
	if names := clientsIn(t, target).Names(); len(names) != 2 || info.Mode() != 0o640 {
		t.Errorf("the link's target has %q and mode %v", names, info.Mode())
	}
}

func TestConcurrentEditsLoseNothing(t *testing.T) {
	t.Parallel()
	path, names := fileWith(t, clientLine("gone")), strings.Fields("a b c d e f g h")
	var running sync.WaitGroup
	for _, name := range names {
		running.Go(func() {
			if _, err := Add(t.Context(), path, name); err != nil {
				t.Error(err)
			}
		})
	}
	err := Remove(t.Context(), path, "gone")
	running.Wait()
	if got := clientsIn(t, path).Names(); err != nil || !slices.Equal(got, names) {
		t.Errorf("the file has %q; removing: %v", got, err)
	}
}

func TestARefusedEditChangesNothing(t *testing.T) {
	t.Parallel()
	good, bad := clientLine("a")+"\n", clientLine("a")+"\nplanted\n"
	add := func(path, name string) error { _, err := Add(t.Context(), path, name); return err }
	remove := func(path, name string) error { return Remove(t.Context(), path, name) }
	for _, c := range []struct {
		edit             func(path, name string) error
		file, name, want string
	}{
		{add, good, "a", "already has a client named a"},
		{add, good, "", "name is 1 to 64"},
		{add, good, "b\nplanted", "name is 1 to 64"},
		{add, bad, "b", "line 2"},
		{remove, good, "b", "no client named b"},
		{remove, good, "sdsn_planted", "looks like a token"},
		{remove, bad, "a", "line 2"},
	} {
		path := fileWith(t, c.file)
		err := c.edit(path, c.name)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "planted") || contentOf(t, path) != c.file {
			t.Errorf("%q: got %v, want %q; the file is %q", c.name, err, c.want, contentOf(t, path))
		}
	}
}

// FuzzClientsFile checks that any file which parses can be edited, and that the
// edits touch only the client they name.
func FuzzClientsFile(f *testing.F) {
	for _, file := range handEdited() {
		f.Add(file)
	}
	f.Add("a sdsn_TOKEN")
	f.Add("a oidc:x:* weight=2 # c\na tls:y\n* max=5% allow=recall domains=robotics")
	f.Fuzz(func(t *testing.T, file string) {
		before, err := Parse([]byte(file))
		if err != nil || before.Has("added") {
			return
		}
		data, err := adding("added", hashOf("token")).apply([]byte(file))
		for _, name := range before.Names() {
			if err == nil {
				data, err = removing(name).apply(data)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		after, err := Parse(data)
		if err != nil {
			t.Fatal(err)
		}
		if name, _ := after.Lookup("token"); name != "added" || len(after.Names()) != 1 {
			t.Errorf("the new token is %q's, among %q", name, after.Names())
		}
	})
}

func TestAFileThatCannotBeUsedSaysWhy(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]string{
		filepath.Join(t.TempDir(), "none"): "`sidesign client add NAME` creates it",
		t.TempDir():                        "cannot read the clients file",
		fileWith(t, "planted"):             "clients: line 1: ",
	} {
		if _, err := Read(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestARegistryAdmitsOnlyTheClientsOfItsLatestFile(t *testing.T) {
	t.Parallel()
	var r Registry
	for i, name := range []string{"a", "b"} {
		if got, err := r.Authenticate(t.Context(), chain.Credential{Token: "token-of-" + name}); err == nil || got.IsClient {
			t.Errorf("before file %d, got %+v", i, got)
		}
		r.Use(clientsIn(t, fileWith(t, clientLine(name))))
		if got, err := r.Authenticate(t.Context(), chain.Credential{Token: "token-of-" + name}); err != nil || !got.IsClient || got.Name != name {
			t.Errorf("with file %d, got %+v", i, got)
		}
	}
	if _, err := r.Authenticate(t.Context(), chain.Credential{Token: "token-of-a"}); err == nil {
		t.Error("a removed client is still admitted")
	}
}
