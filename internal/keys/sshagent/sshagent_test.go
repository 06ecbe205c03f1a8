package sshagent

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"sidesign/internal/keys/sshagent/sshagenttest"
	"sidesign/signer"
)

func TestAnAgentThatDiesHangsOrIsLockedIsNamedAndPickedUpAgain(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for seconds, which -short leaves out")
	}
	server := sshagenttest.Start(t)
	client := New(server.Socket)
	defer client.Close()
	key, err := client.ReadKey(server.PublicKeyFile)
	if err != nil {
		t.Fatal(err)
	}
	// More callers than connections, so that each kept connection is met, and some callers queue.
	want := func(fault string) {
		t.Helper()
		var callers sync.WaitGroup
		for range 3 * maxConnections {
			callers.Go(func() {
				if _, err := key.SignMessage(t.Context(), []byte("text")); (err == nil) != (fault == "") || err != nil && !strings.Contains(err.Error(), fault) {
					t.Errorf("got %v, want %q", err, fault)
				}
			})
		}
		callers.Wait()
	}
	want("")
	server.Restart()
	want("")
	server.Stop()
	want("cannot reach ssh-agent")
	server.Hang()
	want("did not answer")
	server.Restart()
	want("")
	if err := server.Keyring.Lock([]byte("word")); err != nil {
		t.Fatal(err)
	}
	want("ssh-add -L")
}

func TestThePublicKeyFileIsReadAsPeopleSaveIt(t *testing.T) {
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join("../../../signer/testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	line := strings.TrimSpace(read("openssh.pub"))
	same, err := signer.ParseKey([]byte(read("openssh.pem")), nil)
	if err != nil {
		t.Fatal(err)
	}
	for content, want := range map[string]string{
		line:                                     same.PublicKey(),
		"\uFEFF# mine\r\n\r\n " + line + " \r\n": same.PublicKey(),
		"":                                       "no OpenSSH public key",
		read("openssl.pub"):                      "no OpenSSH public key",
		read("openssh.pem"):                      "a private key",
		line + "\n" + read("openssh-encrypted.pub"): "several keys",
	} {
		path := filepath.Join(t.TempDir(), "key.pub")
		written := os.WriteFile(path, []byte(content), 0o600)
		key, err := New("").ReadKey(path)
		if err = errors.Join(written, err); err == nil && key.PublicKey() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}
