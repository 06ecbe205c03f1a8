package proxy

import (
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"sidesign/internal/chain"
)

// forService returns the headers of an agent's request that a service may see.
func forService(in http.Header) http.Header {
	header := make(http.Header, len(in))
	copyEndToEnd(header, in, staysHere)
	if acceptsGzip(in["Accept-Encoding"]) { // It is the only coding in which we can read replies.
		header["Accept-Encoding"] = []string{"gzip"}
	}
	return header
}

func staysHere(name string) bool {
	switch name {
	case "Authorization", "Cookie", "X-Api-Key", // The service gets our credential alone.
		"Forwarded", "X-Real-Ip", "True-Client-Ip", "Cdn-Loop", "Baggage", // It learns nothing that an edge or a mesh added.
		"Expect", "Content-Length", "Accept-Encoding":
		return true
	}
	// Cloudflare, before the services, refuses a request that has CF-Connecting-IP.
	for _, prefix := range [...]string{chain.OwnHeaderPrefix, "Achromat-", "X-Forwarded-", "Cf-", "X-Envoy-"} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

func acceptsGzip(values []string) bool {
	wildcard := false
	for _, value := range values {
		for item := range strings.SplitSeq(strings.ToLower(value), ",") {
			coding, parameter, _ := strings.Cut(strings.ReplaceAll(item, " ", ""), ";q=")
			weight, err := strconv.ParseFloat(parameter, 64)
			switch accepted := err != nil || weight > 0; coding {
			case "gzip":
				return accepted
			case "*":
				wildcard = accepted
			}
		}
	}
	return wildcard
}

// copyEndToEnd copies the headers that are not about one connection, and that drop does not name.
func copyEndToEnd(dst, src http.Header, drop func(name string) bool) {
	for name, values := range src {
		switch name {
		case "Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization",
			"Te", "Trailer", "Transfer-Encoding", "Upgrade":
		default:
			if !drop(name) && !httpguts.HeaderValuesContainsToken(src["Connection"], name) {
				dst[name] = values
			}
		}
	}
}
