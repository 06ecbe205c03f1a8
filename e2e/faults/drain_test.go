//go:build linux

package faults

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/net/upstream/upstreamtest"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

// A wayIn is how agents reach a running proxy.
type wayIn struct {
	network, address string
	url              string
	absolute         bool               // the request line has the whole URL
	open             func(*agent) error // what comes before the first request, if anything
	opaque           bool               // the proxy cannot see the requests, so cannot ask the agent to leave
}

func TestSIGTERMUnderLoadLosesNoAcceptedRequest(t *testing.T) {
	for _, name := range []string{"TCP", "Unix socket", "TLS listener", "CONNECT", "absolute URL", "tunnel to another host"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := &load{t: t, release: make(chan struct{})}
			p := l.start(name)
			release := sync.OnceFunc(func() { close(l.release) })
			defer release()

			// One request is with the service, and one half sent, all through the drain.
			held, halfSent := l.mustDial(), l.mustDial()
			_, _ = io.WriteString(held, l.request("held"))
			request := l.request("half")
			_, _ = io.WriteString(halfSent, request[:20])

			var agents sync.WaitGroup
			defer agents.Wait()
			defer p.Kill() // If the test gives up, that stops them.
			for n := range 16 {
				agents.Go(func() { l.work(n, n%2 == 0) })
			}
			testkit.Eventually(t, "the load to build up", func() bool { return l.answered.Load() >= 200 })
			l.signalled.Store(new(time.Now()))
			p.Signal(syscall.SIGTERM)
			agents.Wait()
			testkit.Equal(t, "/readyz", testkit.Do(t, http.MethodGet, p.AdminURL+"/readyz", "").Status, http.StatusServiceUnavailable)
			time.Sleep(2 * idleGrace) // The last two must outlast what an idle connection gets.

			release()
			_, _ = io.WriteString(halfSent, request[20:])
			for id, a := range map[string]*agent{"held": held, "half": halfSent} {
				if _, err := l.reply(a, id); err != nil {
					t.Errorf("the request %q was lost: %v", id, err)
				}
				_ = a.Close()
			}
			testkit.Equal(t, "exit code", p.Wait(), 0)
			testkit.Equal(t, "replies, against requests that ran", l.answered.Load(), l.ran.Load())
			testkit.Lacks(t, p.Logs(), "outlasted")
		})
	}
}

// idleGrace is how long a connection may be silent during a drain.
const idleGrace = 250 * time.Millisecond

type load struct {
	wayIn
	t             *testing.T
	release       chan struct{}
	ran, answered atomic.Int64
	signalled     atomic.Pointer[time.Time]
}

func (l *load) echo(w http.ResponseWriter, r *http.Request) {
	id, _ := io.ReadAll(r.Body)
	l.ran.Add(1)
	if string(id) == "held" {
		<-l.release
	}
	_, _ = w.Write(id)
}

func (l *load) start(way string) *testkit.Process {
	t := l.t
	services := testkit.NewServices(t, sandbox.Options{})
	services.Handle(pathRecall, l.echo)
	env := services.Env().With("SIDESIGN_FORWARD_PROXY", "true", "SIDESIGN_OTHER_HOSTS", "tunnel", "SIDESIGN_LOG_LEVEL", "info", "SIDESIGN_SHUTDOWN_TIMEOUT", "50s")
	succeed(t, env, "init")
	l.wayIn = wayIn{network: "tcp", url: "http://localhost"}
	switch way {
	case "Unix socket":
		dir, err := os.MkdirTemp("", "") // The test's own directory has too long a name for a socket.
		must(t, err)
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		l.network, env["SIDESIGN_LISTEN"] = "unix", "unix:"+filepath.Join(dir, "socket")
	case "TLS listener":
		config := trusting(t, listenWithTLS(t, env), "localhost")
		l.open = func(a *agent) error { return a.secure(config) }
	case "CONNECT":
		config := trusting(t, filepath.Join(env["SIDESIGN_STATE_DIR"], caFile), "127.0.0.1")
		l.url, l.open = services.URL, func(a *agent) error {
			if err := a.connect(services.Listener.Addr().String()); err != nil {
				return err
			}
			return a.secure(config)
		}
	case "absolute URL":
		l.url, l.absolute = services.URL, true
	case "tunnel to another host":
		other := httptest.NewServer(http.HandlerFunc(l.echo))
		t.Cleanup(other.Close)
		l.opaque, l.open = true, func(a *agent) error { return a.connect(other.Listener.Addr().String()) }
	}
	p := testkit.Start(t, env).WaitForState(chain.Confirmed)
	l.address = strings.TrimPrefix(strings.TrimPrefix(p.URL, "http://"), "unix:")
	return p
}

// listenWithTLS adds a certificate for localhost to env, and returns the file of its root.
func listenWithTLS(t *testing.T, env testkit.Env) (rootsFile string) {
	t.Helper()
	config, rootsFile := upstreamtest.TLS(t, "localhost")
	key, err := x509.MarshalPKCS8PrivateKey(config.Certificates[0].PrivateKey)
	must(t, err)
	for name, block := range map[string]*pem.Block{
		"SIDESIGN_TLS_CERT_FILE": {Type: "CERTIFICATE", Bytes: config.Certificates[0].Certificate[0]},
		"SIDESIGN_TLS_KEY_FILE":  {Type: "PRIVATE KEY", Bytes: key},
	} {
		env[name] = filepath.Join(t.TempDir(), "tls.pem")
		testkit.WriteFile(t, env[name], string(pem.EncodeToMemory(block)))
	}
	return rootsFile
}

func (l *load) dial() (*agent, error) {
	a, err := dialAgent(l.network, l.address)
	if err == nil && l.open != nil {
		if err = l.open(a); err != nil {
			_ = a.Close()
		}
	}
	return a, err
}

func (l *load) mustDial() *agent {
	a, err := l.dial()
	must(l.t, err)
	l.t.Cleanup(func() { _ = a.Close() })
	return a
}

// work sends requests until the listener has gone.
func (l *load) work(n int, keepAlive bool) {
	for sent := 0; ; {
		idleSince := time.Now()
		a, err := l.dial()
		if err != nil {
			if l.signalled.Load() == nil {
				l.t.Errorf("before the signal: %v", err)
			}
			return
		}
		// Until it has answered, a connection may be only in the kernel's queue, which closing the listener resets.
		for accepted, more := l.open != nil, true; more; accepted = true {
			sent++
			id, began := fmt.Sprintf("%d-%d", n, sent), time.Now()
			_, _ = io.WriteString(a, l.request(id))
			written := time.Now()
			closing, err := l.reply(a, id)
			signalled := l.signalled.Load()
			// An agent that a busy machine has held up for the whole grace has no claim.
			if err != nil && (signalled == nil || accepted && min(written.Sub(idleSince), written.Sub(*signalled)) < idleGrace) {
				l.t.Errorf("the request %q was lost: %v", id, err)
			}
			idleSince = began
			more = keepAlive && err == nil && !closing && (!l.opaque || signalled == nil || time.Since(*signalled) < 2*idleGrace)
		}
		_ = a.Close()
	}
}

func (l *load) request(id string) string {
	target := pathRecall
	if l.absolute {
		target = l.url + pathRecall
	}
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", target, strings.TrimPrefix(l.url, "http://"), len(id), id)
}

func (l *load) reply(a *agent, id string) (closing bool, err error) {
	resp, err := http.ReadResponse(a.replies, nil)
	if err != nil {
		return false, err
	}
	if body, err := io.ReadAll(resp.Body); err != nil || string(body) != id {
		l.t.Errorf("the request %q got %s %q, %v", id, resp.Status, body, err)
	}
	l.answered.Add(1)
	return resp.Close, nil
}

func TestAConnectionThatHasBegunNoRequestDoesNotHoldTheDrain(t *testing.T) {
	for _, name := range []string{"TCP", "TLS listener", "CONNECT"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := &load{t: t}
			p := l.start(name)
			l.mustDial() // It stays silent after any handshake.
			for _, late := range []string{"\r\n", "\r\n\r\n"} {
				a := l.mustDial()
				_, _ = io.WriteString(a, l.request("first"))
				_, err := l.reply(a, "first")
				must(t, err)
				awaitMetric(t, p, "sidesign_requests_in_flight", 0)
				_, _ = io.WriteString(a, late)
			}
			awaitMetric(t, p, "sidesign_open_connections", 3)
			testkit.Equal(t, "exit code", p.Stop(), 0)
			testkit.Lacks(t, p.Logs(), "outlasted")
		})
	}
}
