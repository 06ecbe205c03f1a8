// Command bare is the benchmark's baseline: a tuned ReverseProxy that buffers and
// signs, with no guard, logs or metrics.
//
//	bare LISTEN UPSTREAM
package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"os"
	"strconv"
	"sync"
	"time"
)

// signing does without package signer, so that the baseline links only the standard library.
type signing struct {
	key    ed25519.PrivateKey
	public string
	next   http.RoundTripper
}

func (s *signing) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		body = make([]byte, req.ContentLength)
		if _, err := io.ReadFull(req.Body, body); err != nil {
			return nil, err
		}
		req.Body = io.NopCloser(bytes.NewReader(body))
	}
	var random [16]byte
	rand.Read(random[:])
	digest := sha256.Sum256(body)
	timestamp, nonce := strconv.FormatInt(time.Now().Unix(), 10), base64.RawURLEncoding.EncodeToString(random[:])
	canonical := "achromat-mom-v1\n" + req.URL.Host + "\n" + req.Method + "\n" + req.URL.RequestURI() + "\n" +
		hex.EncodeToString(digest[:]) + "\n" + timestamp + "\n" + nonce
	req.Header["Achromat-Agent-Key"] = []string{s.public}
	req.Header["Achromat-Timestamp"] = []string{timestamp}
	req.Header["Achromat-Nonce"] = []string{nonce}
	req.Header["Achromat-Signature"] = []string{base64.RawURLEncoding.EncodeToString(ed25519.Sign(s.key, []byte(canonical)))}
	return s.next.RoundTrip(req)
}

type buffer [8 << 10]byte

type pool struct{ pool sync.Pool }

func (p *pool) Put(b []byte) { p.pool.Put((*buffer)(b)) }

func (p *pool) Get() []byte {
	if b, ok := p.pool.Get().(*buffer); ok {
		return b[:]
	}
	return new(buffer)[:]
}

func main() {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe(os.Args[1], &httputil.ReverseProxy{
		Rewrite:    func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = "http", os.Args[2], "" },
		BufferPool: new(pool),
		ErrorLog:   log.New(io.Discard, "", 0),
		Transport: &signing{key: key, public: base64.RawURLEncoding.EncodeToString(public), next: &http.Transport{
			MaxIdleConnsPerHost: 1024, DisableCompression: true,
		}},
	}))
}
