package upstream

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
)

func TestALLPROXYIsTheWayOutWhereNoOtherIsSet(t *testing.T) {
	own := Listeners{netip.MustParseAddrPort("127.0.0.1:8642")}
	for env, want := range map[string]string{
		"ALL_PROXY=http://corp.test:3128":                         "http://corp.test:3128 http://corp.test:3128",
		"all_proxy=socks5h://corp.test":                           "socks5h://corp.test socks5h://corp.test",
		"ALL_PROXY=corp.test:1 HTTPS_PROXY=other.test:2":          "http://other.test:2 http://corp.test:1",
		"ALL_PROXY=corp.test:1 HTTPS_PROXY=http://127.0.0.1:8642": "http://corp.test:1 http://corp.test:1",
		"ALL_PROXY=corp.test:1 NO_PROXY=service.test":             "<nil> <nil>",
		"ALL_PROXY=http://127.0.0.1:8642":                         "<nil> <nil>",
		"ALL_PROXY=socks4://corp.test":                            "<nil> <nil>",
	} {
		for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"} {
			t.Setenv(name, "")
			t.Setenv(strings.ToLower(name), "")
		}
		for setting := range strings.FieldsSeq(env) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
		}
		transport := NewTransport(t.Context(), own, nil, zap.NewNop())
		secure, _ := transport.Proxy(&http.Request{URL: &url.URL{Scheme: "https", Host: "service.test"}})
		plain, _ := transport.Proxy(&http.Request{URL: &url.URL{Scheme: "http", Host: "service.test"}})
		if got := fmt.Sprint(secure, " ", plain); got != want {
			t.Errorf("%s: got %s, want %s", env, got, want)
		}
	}
}

func TestStalledHTTP2StreamsHoldLittleAndStopNoOther(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for seconds, which -short leaves out")
	}
	const streams = 20
	stalled, event := make(chan struct{}, streams), bytes.Repeat([]byte("x"), 16<<10)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/stream" {
			_, _ = w.Write(bytes.Repeat(event, 64))
			return
		}
		timer := time.AfterFunc(time.Minute, func() { stalled <- struct{}{} })
		for err := error(nil); err == nil; _, err = w.Write(event) {
			timer.Reset(time.Second)
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	transport := NewTransport(t.Context(), nil, nil, zap.NewNop())
	transport.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
	get := func(path string) io.ReadCloser {
		resp, err := (&http.Client{Transport: transport}).Get(server.URL + path)
		if err != nil || resp.ProtoMajor != 2 {
			t.Fatal(resp, err)
		}
		return resp.Body
	}
	for range streams {
		defer get("/stream").Close()
	}
	for range streams {
		<-stalled
	}

	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	if memory.HeapAlloc > 16<<20 {
		t.Errorf("%d stalled streams hold %d MiB", streams, memory.HeapAlloc>>20)
	}
	if n, err := io.Copy(io.Discard, get("/other")); n != 1<<20 {
		t.Errorf("another reply gave %d bytes, %v", n, err)
	}
}
