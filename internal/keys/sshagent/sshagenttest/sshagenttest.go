// Package sshagenttest runs an ssh-agent that a test can stop, hang and start again.
package sshagenttest

import (
	"context"
	"crypto/ed25519"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// An Agent holds one key.
type Agent struct {
	Socket, PublicKeyFile string
	Keyring               agent.Agent

	t    testing.TB
	stop func()
}

// Start returns a running agent with a new key.
func Start(t testing.TB) *Agent {
	t.Helper()
	dir, err := os.MkdirTemp("", "agent") // A test's own directory can be too long for a socket.
	check(t, err)
	a := &Agent{
		Socket: filepath.Join(dir, "sock"), PublicKeyFile: filepath.Join(dir, "id.pub"), Keyring: agent.NewKeyring(), t: t,
		stop: func() {},
	}
	t.Cleanup(func() {
		a.Stop()
		_ = os.RemoveAll(dir)
	})
	public, private, _ := ed25519.GenerateKey(nil)
	wire, _ := ssh.NewPublicKey(public)
	check(t, a.Keyring.Add(agent.AddedKey{PrivateKey: private}))
	check(t, os.WriteFile(a.PublicKeyFile, ssh.MarshalAuthorizedKey(wire), 0o600))
	a.Restart()
	return a
}

// Stop ends the agent and its connections.
func (a *Agent) Stop() { a.stop() }

// Restart puts a working agent on the socket.
func (a *Agent) Restart() {
	a.serve(func(conn net.Conn) { _ = agent.ServeAgent(a.Keyring, conn) })
}

// Hang puts an agent on the socket that never answers.
func (a *Agent) Hang() {
	a.serve(func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
}

func (a *Agent) serve(handle func(net.Conn)) {
	a.Stop()
	l, err := net.Listen("unix", a.Socket)
	check(a.t, err)
	done := make(chan struct{})
	ctx, cancel := context.WithCancel(context.Background())
	a.stop = func() {
		cancel()
		_ = l.Close()
		<-done
	}
	go func() {
		defer close(done)
		var open []net.Conn
		for ctx.Err() == nil {
			if conn, err := l.Accept(); err == nil {
				open = append(open, conn)
				go handle(conn)
			}
		}
		for _, conn := range open {
			_ = conn.Close()
		}
	}()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
