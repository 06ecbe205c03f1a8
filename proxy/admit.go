package proxy

import (
	"encoding/base64"
	"errors"
	"net/http"
	"strings"

	"sidesign/internal/chain"
	"sidesign/internal/net/listen"
)

// admit decides whether the caller may use the proxy at all.
func (s *Server) admit(e *exchange) error {
	if socket := e.conn.socket; s.opts.OwnUserOnly && !socket.isOwnUsers {
		if err := listen.CheckOwnUser(socket.Conn); err != nil {
			return chain.Forbidden(err.Error()+", and this sidesign holds its own user's keys", "run a sidesign of your own, "+
				"or have its owner set SIDESIGN_INSECURE_NO_AUTH=true to serve every user of the machine")
		}
		socket.isOwnUsers = true
	}
	if s.opts.Clients != nil {
		if err := s.authenticate(e); err != nil {
			return err
		}
	}
	if e.proxied {
		return nil // Its Host says where it is going, and route checks that.
	}
	if s.opts.Clients == nil {
		if err := listen.CheckHost(e.in, s.listener.Addr(), s.opts.AllowedHosts); err != nil {
			return err
		}
	}
	return listen.CheckSite(e.in)
}

// authenticate looks for any valid token, and failing that for a client
// certificate. It runs for every request, so a removed client gains nothing from
// an open connection.
func (s *Server) authenticate(e *exchange) error {
	var refusal *chain.Error
	admits := func(credential chain.Credential) bool {
		client, err := s.opts.Clients.Authenticate(e.in.Context(), credential)
		if err == nil {
			e.Principal = client
		} else if reason, ok := errors.AsType[*chain.Error](err); ok && (refusal == nil || isUndecided(reason)) {
			refusal = reason
		}
		return err == nil
	}

	tokens := tokensIn(e.in.Header)
	if t := e.conn.tunnel; t != nil {
		tokens = append([]string{t.token}, tokens...)
	}
	for _, token := range tokens {
		if token != "" && admits(chain.Credential{Token: token}) {
			return nil
		}
	}
	if refusal != nil && isUndecided(refusal) {
		return refusal // The token may be valid, and name another client than the certificate does.
	}
	if certificates := e.conn.certificates; certificates != nil {
		if admits(chain.Credential{Certificate: certificates[0], Authority: certificates[len(certificates)-1]}) {
			return nil
		}
		e.closing = true // Only a new connection can bring a renewed certificate.
	}
	if refusal != nil {
		return refusal
	}
	return chain.Unauthenticated("no valid client token", "send one from `sidesign client add` as a Bearer token, "+
		"as the Basic password, in Proxy-Authorization or in Sidesign-Token")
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
