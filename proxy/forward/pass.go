package forward

import (
	"io"
	"log"
	"net/http"
	"net/http/httputil"
)

// Pass sends a plain HTTP request on to the host that it names, and relays the reply, after
// showing that to onReply. It returns an error only if it has not answered.
func Pass(w http.ResponseWriter, r *http.Request, transport *http.Transport, onReply func(*http.Response)) (err error) {
	(&httputil.ReverseProxy{
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			// ReverseProxy has dropped these headers, and the query pairs that it cannot parse.
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				r.Out.Header[name] = r.In.Header[name]
			}
		},
		ModifyResponse: func(resp *http.Response) error {
			onReply(resp)
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) { err = cause },
	}).ServeHTTP(w, r)
	return err
}
