// Package forward is what makes the listener an HTTPS_PROXY too. Through goproxy it answers a CONNECT, and tunnels
// the connection or hands it over to be intercepted. It also passes on plain requests for other hosts.
// Who may do that, and for which hosts, is for package proxy to decide.
package forward

import (
	"bufio"
	"bytes"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/elazarl/goproxy"
)

// Tunnel answers a CONNECT, and joins its connection to far until both directions have ended. It returns at once.
func Tunnel(w http.ResponseWriter, connect *http.Request, far net.Conn) {
	dispatch(w, connect, &goproxy.ConnectAction{Action: goproxy.ConnectAccept}, tunnelEnd{far})
}

// HandOver answers a CONNECT, and calls take with its connection, unless the agent has gone.
//
// It does not use goproxy's own interception, which takes the destination from the inner Host and has no limits or drain.
func HandOver(w http.ResponseWriter, connect *http.Request, take func(net.Conn)) {
	answer := func(_ *http.Request, c net.Conn, _ *goproxy.ProxyCtx) {
		if _, err := io.WriteString(c, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
			_ = c.Close()
			return
		}
		take(c)
	}
	dispatch(w, connect, &goproxy.ConnectAction{Action: goproxy.ConnectHijack, Hijack: answer}, nil)
}

// dispatch has goproxy carry out an action. Each CONNECT gets a server of its own, which knows only that action and a
// connection that is dialled already. So goproxy's defaults, such as its public CA and its reading of HTTPS_PROXY, play no part.
func dispatch(w http.ResponseWriter, connect *http.Request, action *goproxy.ConnectAction, far net.Conn) {
	server := &goproxy.ProxyHttpServer{
		Logger:      log.New(io.Discard, "", 0),
		ConnectDial: func(_, _ string) (net.Conn, error) { return far, nil },
	}
	server.OnRequest().HandleConnectFunc(func(host string, _ *goproxy.ProxyCtx) (*goproxy.ConnectAction, string) { return action, host })
	// A tunnel keeps its request for as long as it lasts, so it gets one without the agent's headers.
	server.ServeHTTP(hijacker{w}, &http.Request{
		Method: http.MethodConnect, URL: connect.URL, ProtoMajor: connect.ProtoMajor, ProtoMinor: connect.ProtoMinor,
	})
}

// A hijacker gives goproxy the agent's connection with no deadline, and with
// the bytes that came along with the CONNECT, which a hand-over would drop.
type hijacker struct{ http.ResponseWriter }

func (w hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	c, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	_ = c.SetDeadline(time.Time{})
	ahead, _ := buffered.Peek(buffered.Reader.Buffered())
	return tunnelEnd{&replayed{c, bytes.Clone(ahead)}}, new(bufio.ReadWriter), nil
}
