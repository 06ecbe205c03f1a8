// Package sshagent signs with an Ed25519 key that an ssh-agent holds.
package sshagent

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"sidesign/internal/text/textfile"
)

const (
	// signTimeout leaves a hardware token time to sign, and keeps a hung agent from holding up requests.
	signTimeout = 2 * time.Second

	maxConnections = 8
)

var errHung = fmt.Errorf("ssh-agent did not answer within %s; restart it, or add the key without a demand for confirmation",
	signTimeout)

// An Agent is the ssh-agent at one socket. It is dialled when needed, so it may
// start later than sidesign, and restart. It is safe for concurrent use.
type Agent struct {
	socket string

	// conns has a slot for each connection that is not in use. Nil is one yet to be dialled.
	conns chan net.Conn
}

// New returns the agent at the Unix socket with the given path. Close it after use.
func New(socket string) *Agent {
	a := &Agent{socket: socket, conns: make(chan net.Conn, maxConnections)}
	for range maxConnections {
		a.conns <- nil
	}
	return a
}

// Close waits for the signatures under way, and hangs up.
func (a *Agent) Close() {
	for range maxConnections {
		if conn := <-a.conns; conn != nil {
			_ = conn.Close()
		}
	}
}

// A Key is a [signer.Signer] whose private half stays in an [Agent].
type Key struct {
	agent  *Agent
	wire   ssh.PublicKey
	public ed25519.PublicKey
	name   string
}

// ReadKey returns the key whose OpenSSH public half is in the file at path. It
// does not ask the agent. Errors quote nothing of the file.
func (a *Agent) ReadKey(path string) (*Key, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("SIDESIGN_SSH_AGENT_KEY_FILE: %w", err)
	}
	text := textfile.Clean(data)
	wire, _, _, rest, err := ssh.ParseAuthorizedKey(text)
	var fault string
	switch _, _, _, _, second := ssh.ParseAuthorizedKey(rest); {
	case bytes.Contains(text, []byte("PRIVATE KEY")):
		fault = "holds a private key; name its .pub file, and give the key itself to `ssh-add`"
	case err != nil:
		fault = "holds no OpenSSH public key; save the key's line from `ssh-add -L` in it"
	case second == nil:
		fault = "holds several keys; keep only the line of the one to sign with"
	case wire.Type() != ssh.KeyAlgoED25519:
		fault = "holds a key of type " + wire.Type() + ", and Achromat accepts only " + ssh.KeyAlgoED25519
	default:
		blob := wire.Marshal() // It ends in the key itself.
		public := blob[len(blob)-ed25519.PublicKeySize:]
		return &Key{agent: a, wire: wire, public: public, name: base64.RawURLEncoding.EncodeToString(public)}, nil
	}
	return nil, fmt.Errorf("SIDESIGN_SSH_AGENT_KEY_FILE: %s %s", path, fault)
}

// PublicKey implements [signer.Signer].
func (k *Key) PublicKey() string { return k.name }

// SignMessage implements [signer.Signer]. It takes two seconds at most.
func (k *Key) SignMessage(ctx context.Context, message []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, signTimeout, errHung)
	defer cancel()
	var conn net.Conn
	select {
	case conn = <-k.agent.conns:
		defer func() { k.agent.conns <- conn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}

	// A kept connection may lead to an agent that has since exited, so it earns a second try.
	for kept := conn != nil; ; kept = false {
		if conn == nil {
			var err error
			if conn, err = net.Dial("unix", k.agent.socket); err != nil { // It never waits.
				return nil, fmt.Errorf("cannot reach ssh-agent (%w); start it on the socket that SSH_AUTH_SOCK names", err)
			}
		}
		signature, err := k.signOn(ctx, conn, message)
		if err == nil {
			return signature, nil
		}
		_ = conn.Close()
		conn = nil
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if !kept {
			return nil, err
		}
	}
}

func (k *Key) signOn(ctx context.Context, conn net.Conn, message []byte) ([]byte, error) {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()
	// Without Close, the client starts no goroutine of its own.
	signature, err := agent.NewClient(struct{ io.ReadWriter }{conn}).Sign(k.wire, message)
	switch {
	case err != nil:
		return nil, fmt.Errorf("ssh-agent did not sign (%w); see that `ssh-add -L` lists the key, "+
			"and that the agent is not locked", err)
	case !ed25519.Verify(k.public, message, signature.Blob):
		return nil, errors.New("ssh-agent's signature does not verify; it must sign with plain Ed25519")
	}
	return signature.Blob, nil
}
