//go:build linux

package faults

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"sidesign/internal/chain"
	"sidesign/internal/observe/traffic"
	"sidesign/internal/screen"
	"sidesign/proxy"
)

// These limits take minutes, so they are tested on the package with a fake clock, not on the program.

func TestAnIdleConnectionIsClosedAfterTwoMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, _ := requestOverPipe(t, http.NoBody)
		replies := bufio.NewReader(conn)
		resp, err := http.ReadResponse(replies, nil)
		must(t, err)
		_, _ = io.Copy(io.Discard, resp.Body)
		start := time.Now()
		_ = conn.SetDeadline(start.Add(time.Hour))
		_, _ = replies.ReadByte()
		if waited := time.Since(start); waited != idleTimeout {
			t.Errorf("it was closed after %s", waited)
		}
	})
}

func TestAnAgentMayReadSlowlyButIsCutAMinuteAfterItStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, forwarded := requestOverPipe(t, io.NopCloser(rand.Reader))
		for range 10 {
			time.Sleep(writeTimeout - time.Second)
			_, err := io.CopyN(io.Discard, conn, 64<<10)
			must(t, err)
		}
		start := time.Now()
		select {
		case <-forwarded.Done():
		case <-time.After(time.Hour):
		}
		if waited := time.Since(start); waited != writeTimeout {
			t.Errorf("the service's reply was let go after %s", waited)
		}
	})
}

func TestAHalfClosedTunnelEndsTwoMinutesAfterItsLastByte(t *testing.T) {
	for _, closer := range []string{"agent", "host"} {
		synctest.Test(t, func(t *testing.T) {
			agent, near := halfClosablePipe()
			host, far := halfClosablePipe()
			l, metrics := make(pipeListener, 1), prometheus.NewRegistry()
			l <- near
			server := proxy.New(l, proxy.Options{
				Log: zap.NewNop(), Metrics: metrics, Recorder: traffic.New(new(screen.Screen), zap.NewNop(), metrics),
				Intercept: func(string) (*tls.Certificate, error) { return nil, errors.ErrUnsupported },
				Tunnel: &http.Transport{
					Proxy:       func(*http.Request) (*url.URL, error) { return nil, nil },
					DialContext: func(context.Context, string, string) (net.Conn, error) { return far, nil },
				},
			})
			go func() { _ = server.Serve() }()
			defer func() { _ = server.Drain(t.Context()) }()
			_, _ = io.WriteString(agent, "CONNECT other.test:443 HTTP/1.1\r\nHost: other.test:443\r\n\r\n")
			_, err := http.ReadResponse(bufio.NewReader(agent), &http.Request{Method: http.MethodConnect})
			must(t, err)

			done, talker := agent, host
			if closer == "host" {
				done, talker = host, agent
			}
			must(t, done.CloseWrite())
			for range 3 {
				time.Sleep(idleTimeout - time.Second)
				_, _ = io.WriteString(talker, "x")
				_, err = done.Read(make([]byte, 1))
				must(t, err)
			}
			start := time.Now()
			_ = done.SetReadDeadline(start.Add(time.Hour))
			_, _ = done.Read(make([]byte, 1))
			if waited := time.Since(start); waited != idleTimeout {
				t.Errorf("after the %s's end, the tunnel was closed after %s of silence", closer, waited)
			}
		})
	}
}

// A pipeEnd reads from one pipe and writes to another, so that it can end one direction alone.
type pipeEnd struct {
	net.Conn
	out net.Conn
}

func halfClosablePipe() (a, b pipeEnd) {
	a.Conn, b.out = net.Pipe()
	b.Conn, a.out = net.Pipe()
	return a, b
}

func (p pipeEnd) Write(data []byte) (int, error) { return p.out.Write(data) }
func (p pipeEnd) CloseWrite() error              { return p.out.Close() }
func (p pipeEnd) Close() error                   { return errors.Join(p.Conn.Close(), p.out.Close()) }

// requestOverPipe sends one request, which a service answers with body. It
// returns the agent's connection and the context of the forwarded request.
func requestOverPipe(t *testing.T, body io.ReadCloser) (net.Conn, context.Context) {
	near, far := net.Pipe()
	l := make(pipeListener, 1)
	l <- far
	transport, metrics := fixedReply{body, make(chan context.Context, 1)}, prometheus.NewRegistry()
	server := proxy.New(l, proxy.Options{
		Log: zap.NewNop(), Metrics: metrics, Recorder: traffic.New(new(screen.Screen), zap.NewNop(), metrics), Chain: chain.Chain(),
		Services: chain.List{{
			Name: "service", Origin: &url.URL{}, Transport: transport, Route: func(string, *url.URL) chain.Route { return chain.Route{} },
		}},
	})
	go func() { _ = server.Serve() }()
	t.Cleanup(func() {
		_ = near.Close()
		_ = server.Drain(t.Context())
	})
	_, err := io.WriteString(near, head("/", 0))
	must(t, err)
	return near, <-transport.contexts
}

type fixedReply struct {
	body     io.ReadCloser
	contexts chan context.Context
}

func (s fixedReply) Handle(ctx context.Context, _ *chain.Request) (*chain.Reply, error) {
	s.contexts <- ctx
	return &chain.Reply{Response: &http.Response{StatusCode: http.StatusOK, ContentLength: -1, Body: s.body}}, nil
}

type pipeListener chan net.Conn

func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

func (l pipeListener) Accept() (net.Conn, error) {
	if conn := <-l; conn != nil {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error {
	select {
	case l <- nil:
	default:
	}
	return nil
}
