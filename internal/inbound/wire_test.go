package inbound

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"sidesign/internal/record"
	"sidesign/internal/screen"
)

func TestALongHeadIsChargedBeforeItIsParsedThoughItComesInOnePiece(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	metrics := prometheus.NewRegistry()
	s := New(l, Options{Log: zap.NewNop(), Metrics: metrics, Recorder: record.New(new(screen.Screen), zap.NewNop(), metrics)})
	go func() { _ = s.Serve() }()
	defer func() { _ = s.Drain(t.Context()) }()

	// With no forward proxy, a CONNECT that reaches the handler gets 403.
	want := func(status int, headers, body string) {
		t.Helper()
		conn, err := net.Dial("tcp", l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_, _ = io.WriteString(conn, "CONNECT a.test:1 HTTP/1.1\r\nHost: a.test\r\nContent-Length: "+strconv.Itoa(len(body))+"\r\n"+headers+"\r\n"+body)
		if reply, err := http.ReadResponse(bufio.NewReader(conn), nil); err != nil || reply.StatusCode != status {
			t.Errorf("%d bytes of headers and %d of body: got %+v, %v, want %d", len(headers), len(body), reply, err, status)
		}
	}
	manyLines := strings.Repeat("H:\r\n", 500)
	s.listener.longHeads.take(maxLongHeads, maxLongHeads)
	want(http.StatusServiceUnavailable, manyLines, "")
	want(http.StatusForbidden, "", manyLines)
	s.listener.longHeads.give(maxLongHeads)
	want(http.StatusForbidden, manyLines, "")
	for deadline := time.Now().Add(20 * time.Second); s.listener.longHeads.used.Load() != 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the charge outlasts its request")
		}
	}
}
