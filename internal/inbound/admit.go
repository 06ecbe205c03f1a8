package inbound

import (
	"context"
	"encoding/base64"
	"net/http"
	"strings"
	"time"

	"sidesign/internal/guard"
	"sidesign/internal/service"
)

// admit decides whether the caller may use the proxy at all.
func (s *Server) admit(e *exchange) error {
	if s.opts.Clients != nil && !s.authenticate(e) {
		return service.Unauthenticated("no valid client token; send one from `sidesign client add` as a Bearer token, " +
			"as the Basic password, in Proxy-Authorization or in Sidesign-Token")
	}
	if e.proxied {
		return nil // Its Host says where it is going, and route checks that.
	}
	if s.opts.Clients == nil {
		if err := guard.CheckHost(e.in, s.listener.Addr(), s.opts.AllowedHosts); err != nil {
			return err
		}
	}
	return guard.CheckSite(e.in)
}

// authenticate looks for any valid token. It runs for every request, so a
// removed client gains nothing from an open connection.
func (s *Server) authenticate(e *exchange) bool {
	tokens := tokensIn(e.in.Header)
	if e.tunnel != nil {
		tokens = append([]string{e.tunnel.token}, tokens...)
	}
	for _, token := range tokens {
		if client, err := s.opts.Clients.Authenticate(e.in.Context(), service.Credential{Token: token}); err == nil {
			e.Principal = client
			return true
		}
	}
	return false
}

func tokensIn(header http.Header) []string {
	var tokens []string
	for _, name := range []string{"Proxy-Authorization", "Authorization"} {
		for _, value := range header[name] {
			tokens = append(tokens, tokenIn(value))
		}
	}
	return append(tokens, header["Sidesign-Token"]...)
}

// tokenIn returns the Bearer token or Basic password in a credential, or "".
func tokenIn(credential string) string {
	scheme, value, _ := strings.Cut(credential, " ")
	switch value = strings.TrimSpace(value); strings.ToLower(scheme) {
	case "bearer":
		return value
	case "basic":
		pair, _ := base64.StdEncoding.DecodeString(value)
		_, password, _ := strings.Cut(string(pair), ":")
		return password
	default:
		return ""
	}
}

// endIfRemoved calls end if token stops being valid before ctx ends. It is for
// streams and tunnels, which have no next request at which to be refused.
func (s *Server) endIfRemoved(ctx context.Context, token string, end func() error) {
	if s.opts.Clients == nil {
		return
	}
	go func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				if _, err := s.opts.Clients.Authenticate(ctx, service.Credential{Token: token}); err != nil {
					_ = end()
					return
				}
			}
		}
	}()
}
