package upstreamtest

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"

	"golang.org/x/net/http2"
)

func (s *Server) serveHTTP1(ctx context.Context, c net.Conn) {
	for in := bufio.NewReader(c); ; {
		r, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			return
		}
		s.dispatch(&http1Reply{conn: c}, r.WithContext(ctx))
	}
}

type http1Reply struct {
	conn    net.Conn
	chunked bool
}

func (w *http1Reply) Accept() bool { return true }
func (w *http1Reply) GoAway()      {}
func (w *http1Reply) Hangup()      { _ = w.conn.Close() }

func (w *http1Reply) Head(status int, headers ...string) {
	if w.chunked = !slices.Contains(headers, "Content-Length"); w.chunked {
		headers = slices.Concat(headers, []string{"Transfer-Encoding", "chunked"})
	}
	head := fmt.Appendf(nil, "HTTP/1.1 %d %s\r\n", status, http.StatusText(status))
	for pair := range slices.Chunk(headers, 2) {
		head = fmt.Appendf(head, "%s: %s\r\n", pair[0], pair[1])
	}
	_, _ = w.conn.Write(append(head, "\r\n"...))
}

func (w *http1Reply) Write(p []byte) (int, error) {
	if !w.chunked {
		return w.conn.Write(p)
	}
	_, err := fmt.Fprintf(w.conn, "%x\r\n%s\r\n", len(p), p)
	return len(p), err
}

func (w *http1Reply) End() {
	if w.chunked {
		_, _ = io.WriteString(w.conn, "0\r\n\r\n")
	}
}

func (w *http1Reply) Reset(http2.ErrCode) {
	_ = w.conn.(*net.TCPConn).SetLinger(0)
	w.Hangup()
}
