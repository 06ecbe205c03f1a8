//go:build linux

package faults

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sidesign/internal/chain"
	"sidesign/internal/net/upstream/upstreamtest"
	"sidesign/internal/sandbox"
	"sidesign/internal/testkit"
)

const serviceIP = "192.0.2.1"

// natPool gives each new connection a source address in the next of five /24s.
const natPool = `table ip pool { chain out { type nat hook postrouting priority 100; oifname "near" snat to numgen inc mod 5 map {
	0 : 10.1.0.1, 1 : 10.1.1.1, 2 : 10.1.2.1, 3 : 10.1.3.1, 4 : 10.1.4.1 }; }; }`

func TestRegistrationWorksBehindANATPoolThatChangesNetworkOnEveryConnection(t *testing.T) {
	privileged(t, func() {
		mountTmpfs(t, "/run", "1m") // for the namespace's name
		for command := range strings.Lines(`netns add service
			link add name near type veth peer name far netns service
			address add 192.0.2.2/24 dev near
			link set near up
			-n service address add 192.0.2.1/24 dev far
			-n service link set far up
			-n service route add 10.1.0.0/16 via 192.0.2.2`) {
			run(t, "ip", strings.Fields(command)...)
		}
		run(t, "nft", natPool)

		for name, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
			t.Run(name, func(t *testing.T) {
				p := testkit.Start(t, serveBeyondNAT(t, http2, sandbox.New(sandbox.Options{Quotas: true}))).WaitForState(chain.Confirmed)
				post(t, p, pathRecall, testkit.BlockedCall).OK()
				testkit.Lacks(t, p.Logs(), "CHALLENGE_WRONG_NETWORK")
			})
		}

		// The control: the same client, made to take a second connection.
		t.Run("two connections fail", func(t *testing.T) {
			services := sandbox.New(sandbox.Options{})
			p := testkit.Start(t, serveBeyondNAT(t, false, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Connection", "close")
				services.ServeHTTP(w, r)
			})))
			p.WaitForLog("cannot register")
			testkit.Contains(t, p.Logs(), "CHALLENGE_WRONG_NETWORK", "the egress address changed")
		})
	})
}

func serveBeyondNAT(t *testing.T, http2 bool, handler http.Handler) testkit.Env {
	t.Helper()
	config, roots := upstreamtest.TLS(t, serviceIP)
	server := &httptest.Server{Listener: listenIn(t, "/run/netns/service"), Config: &http.Server{Handler: handler}, TLS: config, EnableHTTP2: http2}
	server.StartTLS()
	t.Cleanup(server.Close)
	return testkit.Env{"SIDESIGN_ACHROMAT_URL": server.URL, "SSL_CERT_FILE": roots}
}

// listenIn opens a socket in another network namespace, where it then stays.
func listenIn(t *testing.T, namespace string) net.Listener {
	t.Helper()
	file, err := os.Open(namespace)
	must(t, err)
	defer file.Close()
	var l net.Listener
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // Never unlocked, so no other goroutine runs in that namespace.
		err := unix.Setns(int(file.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			l, err = net.Listen("tcp", serviceIP+":0")
		}
		done <- err
	}()
	must(t, <-done)
	return l
}
