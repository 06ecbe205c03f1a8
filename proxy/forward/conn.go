package forward

import (
	"io"
	"net"
)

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

// A tunnelEnd is a connection as goproxy's tunnels want it.
type tunnelEnd struct{ net.Conn }

func (c tunnelEnd) CloseWrite() error { return CloseWrite(c.Conn) }

// CloseRead need do nothing, since it follows the end of all that there was to read.
// Without the method, goproxy would close both directions when one ends.
func (c tunnelEnd) CloseRead() error { return nil }

// ReadFrom keeps [io.Copy] from taking 32 KiB for each direction of every tunnel.
func (c tunnelEnd) ReadFrom(from io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, struct{ io.Reader }{from}, make([]byte, 8<<10))
}
