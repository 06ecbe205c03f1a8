package proxy

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"sidesign/internal/chain"
)

// refuseHTTP2 answers a client that assumes HTTP/2, whose preface net/http has
// read as a request. The refusal goes in HTTP/2 frames, or the client would not show it.
func (e *exchange) refuseHTTP2() {
	refusal := chain.BadRequest("sidesign speaks HTTP/1.1, and this client assumed HTTP/2",
		"turn off its prior knowledge of HTTP/2 (h2c)")
	e.Refused(refusal)
	c, buffered, err := http.NewResponseController(e.w).Hijack()
	if err != nil {
		return
	}
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(time.Second))

	// A failed write needs no handling: the client has gone, and the log has the cause.
	_, _ = buffered.Discard(len("SM\r\n\r\n")) // the rest of the preface
	frames := http2.NewFramer(c, buffered)
	frames.SetMaxReadFrameSize(16 << 10)
	_ = frames.WriteSettings()
	var stream uint32
	for stream == 0 {
		frame, err := frames.ReadFrame()
		if err != nil {
			return
		}
		stream = frame.Header().StreamID
	}

	var block bytes.Buffer
	fields := hpack.NewEncoder(&block)
	_ = fields.WriteField(hpack.HeaderField{Name: ":status", Value: strconv.Itoa(refusal.Status)})
	for name, values := range refusal.Header() {
		_ = fields.WriteField(hpack.HeaderField{Name: strings.ToLower(name), Value: values[0]})
	}
	_ = frames.WriteSettingsAck()
	_ = frames.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: block.Bytes(), EndHeaders: true})
	_ = frames.WriteData(stream, true, refusal.JSON())
	_ = frames.WriteGoAway(stream, http2.ErrCodeNo, nil)
	_, _ = io.Copy(io.Discard, c) // Closing with unread bytes would reset the reply away.
}
