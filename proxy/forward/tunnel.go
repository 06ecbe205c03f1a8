// Package forward is what makes the listener an HTTPS_PROXY too: it takes over the connection
// of a CONNECT, and intercepts it or tunnels it, and it passes on plain requests for other hosts.
// Who may do that, and for which hosts, is for package proxy to decide.
package forward

import (
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// Accept answers a CONNECT, and returns its connection.
func Accept(w http.ResponseWriter) (net.Conn, error) {
	c, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	_ = c.SetDeadline(time.Time{})
	if _, err := io.WriteString(c, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		_ = c.Close()
		return nil, err
	}
	ahead, _ := buffered.Peek(buffered.Reader.Buffered()) // An agent need not wait for the answer.
	return &replayed{c, ahead}, nil
}

// Splice copies between two connections, and closes them when both directions have ended.
func Splice(near, far net.Conn) {
	pump := func(to, from net.Conn) {
		// The wrappers keep io.Copy from taking 32 KiB for each direction of every tunnel.
		if _, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, 8<<10)); err != nil {
			_ = from.Close()
			_ = to.Close()
		}
		_ = CloseWrite(to)
	}
	var back sync.WaitGroup
	back.Go(func() { pump(near, far) })
	pump(far, near)
	back.Wait()
	_ = near.Close()
	_ = far.Close()
}

// CloseWrite ends one direction of a connection if it can, and otherwise both.
func CloseWrite(c net.Conn) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return c.Close()
}

// replayed is a connection from which some bytes have been read ahead.
type replayed struct {
	net.Conn
	ahead []byte
}

func (c *replayed) Read(p []byte) (int, error) {
	if len(c.ahead) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.ahead)
	c.ahead = c.ahead[n:]
	return n, nil
}

func (c *replayed) CloseWrite() error { return CloseWrite(c.Conn) }
