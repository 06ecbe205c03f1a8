package app_test

import (
	"bufio"
	"fmt"
	"net"
	"testing"

	"sidesign/internal/app"
	"sidesign/internal/testkit"
)

// BenchmarkRecall counts what one request allocates from socket to socket. The
// agent and the service exchange fixed bytes, so nearly all of that is sidesign's.
func BenchmarkRecall(b *testing.B) {
	const content = `{"success":true,"match":false}`
	reply := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(content), content)
	request := fmt.Appendf(nil, "POST /api/v1/recall HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		len(testkit.BlockedCall), testkit.BlockedCall)
	upstream, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	defer upstream.Close()
	go func() {
		for conn, err := upstream.Accept(); err == nil; conn, err = upstream.Accept() {
			go func() {
				for buf := make([]byte, 4096); ; {
					if n, err := conn.Read(buf); err != nil {
						return
					} else if buf[n-1] == '}' || buf[0] == 'G' {
						_, _ = conn.Write(reply)
					}
				}
			}()
		}
	}()
	settings := settingsFor(b, false, "SIDESIGN_ACHROMAT_URL=http://"+upstream.Addr().String(), "SIDESIGN_AIGENT_URL=off", "SIDESIGN_STATE_DIR="+b.TempDir())
	server, err := app.Start(settings)
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = server.Stop(0) }()

	agent := testkit.Dial(b, "http://"+server.Addr().String())
	b.ReportAllocs()
	for b.Loop() {
		_, _ = agent.Write(request)
		if !readsOK(agent.Reader) {
			b.Fatal("the recall failed")
		}
	}
}

func readsOK(r *bufio.Reader) bool {
	reply, err := r.ReadSlice('}')
	return err == nil && string(reply[:12]) == "HTTP/1.1 200"
}
