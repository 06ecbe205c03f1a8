// Package listen opens the addresses that settings give as HOST:PORT or unix:PATH, and keeps web pages
// and the machine's other users away from a listener that trusts whoever can reach it.
package listen

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"
)

// Split turns a listen setting into the arguments of Listen or Dial.
func Split(setting string) (network, address string) {
	if path, ok := strings.CutPrefix(setting, "unix:"); ok {
		return "unix", path
	}
	return "tcp", setting
}

// Describe is the inverse of Split.
func Describe(addr net.Addr) string {
	if addr.Network() == "unix" {
		return "unix:" + addr.String()
	}
	return addr.String()
}

// Open opens the address that the named variable gives.
func Open(variable, setting string) (net.Listener, error) {
	network, address := Split(setting)
	if network == "unix" {
		removeDeadSocket(address)
	}
	l, err := net.Listen(network, address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s: %w; stop whatever holds that address, or choose another", variable, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w; choose an address that exists here and that this user may open", variable, err)
	}
	if network == "unix" && !strings.HasPrefix(address, "@") {
		// The socket's permissions are all that guards it: this user and its group.
		if err := os.Chmod(address, 0o660); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", variable, err), l.Close())
		}
	}
	return l, nil
}

// removeDeadSocket clears away what a killed process has left, and nothing else.
func removeDeadSocket(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	if conn, err := net.Dial("unix", path); err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path)
	}
}

// PlainServer returns a server for the admin listener or the sandbox.
func PlainServer(handler http.Handler, log *zap.Logger) *http.Server {
	return &http.Server{
		Handler: handler, MaxHeaderBytes: 64 << 10, ErrorLog: zap.NewStdLog(log),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
}
