package upstreamtest

import (
	"bytes"
	"context"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	maxFrame      = 16 << 10
	defaultWindow = 65535
)

// An http2Conn keeps to each stream's flow-control window. It ignores the
// connection's, which Go's client opens to a gigabyte.
type http2Conn struct {
	conn net.Conn

	mu            sync.Mutex // guards writes, what follows, and the streams' windows
	changed       sync.Cond  // a window has grown or a stream has ended
	framer        *http2.Framer
	streams       map[uint32]*http2Reply
	initialWindow int
	highest, last uint32 // the highest accepted stream, and the last that may still be accepted
}

type http2Reply struct {
	*http2Conn
	id      uint32
	request *http.Request
	cancel  context.CancelFunc
	window  int
}

func (s *Server) serveHTTP2(ctx context.Context, conn net.Conn) {
	if _, err := io.ReadFull(conn, make([]byte, len(http2.ClientPreface))); err != nil {
		return
	}
	c := &http2Conn{
		conn: conn, framer: http2.NewFramer(conn, conn), streams: map[uint32]*http2Reply{}, initialWindow: defaultWindow,
		last: math.MaxUint32,
	}
	c.changed.L = &c.mu
	c.framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	_ = c.framer.WriteSettings()
	_ = c.framer.WriteWindowUpdate(0, 1<<30)
	for frame, err := c.framer.ReadFrame(); err == nil; frame, err = c.framer.ReadFrame() {
		if w := c.receive(ctx, frame); w != nil {
			s.dispatch(w, w.request)
		}
	}
	_ = conn.Close() // It frees a writer that holds the lock.
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.streams {
		w.forget()
	}
}

// receive returns the stream whose request the frame completes, if there is one.
func (c *http2Conn) receive(ctx context.Context, frame http2.Frame) *http2Reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.streams[frame.Header().StreamID]
	switch f := frame.(type) {
	case *http2.SettingsFrame:
		if size, ok := f.Value(http2.SettingInitialWindowSize); ok {
			c.initialWindow = int(size)
		}
		if !f.IsAck() {
			_ = c.framer.WriteSettingsAck()
		}
	case *http2.PingFrame:
		_ = c.framer.WritePing(true, f.Data)
	case *http2.MetaHeadersFrame:
		if w = c.open(ctx, f); f.StreamEnded() {
			return w
		}
	case *http2.DataFrame:
		if f.StreamEnded() {
			return w
		}
	case *http2.WindowUpdateFrame:
		if w != nil {
			w.window += int(f.Increment)
			c.changed.Broadcast()
		}
	case *http2.RSTStreamFrame:
		if w != nil {
			w.forget()
		}
	}
	return nil
}

func (c *http2Conn) open(ctx context.Context, f *http2.MetaHeadersFrame) *http2Reply {
	r := &http.Request{Method: f.PseudoValue("method"), Header: http.Header{}}
	r.URL, _ = url.ParseRequestURI(f.PseudoValue("path"))
	for _, field := range f.RegularFields() {
		r.Header.Add(field.Name, field.Value)
	}
	ctx, cancel := context.WithCancel(ctx)
	c.streams[f.StreamID] = &http2Reply{
		http2Conn: c, id: f.StreamID, request: r.WithContext(ctx), cancel: cancel, window: c.initialWindow,
	}
	return c.streams[f.StreamID]
}

func (w *http2Reply) forget() {
	w.cancel()
	delete(w.streams, w.id)
	w.changed.Broadcast()
}

func (w *http2Reply) Accept() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.id > w.last {
		return false
	}
	w.highest = max(w.highest, w.id)
	return true
}

func (w *http2Reply) Head(status int, headers ...string) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for pair := range slices.Chunk(append([]string{":status", strconv.Itoa(status)}, headers...), 2) {
		// A sensitive field stays out of the dynamic table, so each block stands alone.
		_ = encoder.WriteField(hpack.HeaderField{Name: strings.ToLower(pair[0]), Value: pair[1], Sensitive: true})
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: w.id, BlockFragment: block.Bytes(), EndHeaders: true})
}

func (w *http2Reply) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, maxFrame) {
		if err := w.writeData(piece); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (w *http2Reply) writeData(piece []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.streams[w.id] != nil {
		if len(piece) <= w.window {
			w.window -= len(piece)
			return w.framer.WriteData(w.id, false, piece)
		}
		w.changed.Wait()
	}
	return net.ErrClosed
}

func (w *http2Reply) End() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.streams[w.id] != nil { // A reply that the client has reset was not written whole.
		_ = w.framer.WriteData(w.id, true, nil)
		w.forget()
	}
}

func (w *http2Reply) Reset(code http2.ErrCode) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.framer.WriteRSTStream(w.id, code)
	w.forget()
}

func (c *http2Conn) GoAway() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = c.highest
	_ = c.framer.WriteGoAway(c.last, http2.ErrCodeNo, nil)
}

func (c *http2Conn) Hangup() { _ = c.conn.Close() }
