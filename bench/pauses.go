//go:build linux

package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"sidesign/signer"
)

const roundTrip = 40 * time.Millisecond

// pauses compares a call through sidesign, after it has been idle for a while,
// with a direct one that dials each time, as the protocol's own client does.
// Each sample has a proxy of its own, so that all can wait at once.
func (r *rig) pauses(lengths ...time.Duration) {
	const samples = 5
	far := "https://" + delayingRelay(r.tlsAddr)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(r.path("cert.pem"))))
	direct := &signer.Transport{
		Key: signer.GenerateKey(), Base: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}},
	}
	agent := &http.Transport{DisableKeepAlives: true}

	var waiting sync.WaitGroup
	var oneAtATime sync.Mutex
	through, without := make([][]float64, len(lengths)), make([][]float64, len(lengths))
	for i, length := range lengths {
		for range samples {
			p := r.sidesign("sidesign", "SIDESIGN_ACHROMAT_URL="+far, "SSL_CERT_FILE="+r.path("cert.pem"))
			timeRecall(agent, p.url)
			waiting.Go(func() {
				time.Sleep(length)
				oneAtATime.Lock()
				defer oneAtATime.Unlock()
				through[i], without[i] = append(through[i], timeRecall(agent, p.url)), append(without[i], timeRecall(direct, far))
				p.stop()
			})
		}
	}
	waiting.Wait()
	fmt.Printf("\n| pause, at a %s round trip | direct, ms | through sidesign, ms | times as fast |\n|---|---|---|---|\n",
		roundTrip)
	for i, length := range lengths {
		fmt.Printf("| %.0f s | %.0f | %.0f | %.1f |\n", length.Seconds(), median(without[i]), median(through[i]),
			median(without[i])/median(through[i]))
	}
}

// timeRecall returns the milliseconds that one recall takes.
func timeRecall(via http.RoundTripper, base string) float64 {
	began := time.Now()
	resp := must((&http.Client{Transport: via}).Post(base+pathRecall, "application/json", strings.NewReader(callBody)))
	defer resp.Body.Close()
	if body := must(io.ReadAll(resp.Body)); resp.StatusCode != http.StatusOK {
		panic(fmt.Sprintf("%s: %s %s", base, resp.Status, body))
	}
	return time.Since(began).Seconds() * 1000
}

// delayingRelay returns the address of a relay that puts to a round trip away.
// TCP's own handshake, which loopback completes at once, costs one more.
func delayingRelay(to string) string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() {
		for {
			near, far := must(l.Accept()), must(net.Dial("tcp", to))
			time.AfterFunc(roundTrip, func() {
				go delay(far, near)
				delay(near, far)
			})
		}
	}()
	return l.Addr().String()
}

// delay copies each piece half a round trip after it came, without holding up the next.
func delay(to, from net.Conn) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 256)
	go func() {
		defer to.Close()
		for p := range pieces {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // The other direction sees a closed connection too.
		}
	}()
	defer close(pieces)
	for {
		data := make([]byte, 16<<10)
		n, err := from.Read(data)
		if err != nil {
			return
		}
		pieces <- piece{data[:n], time.Now().Add(roundTrip / 2)}
	}
}
