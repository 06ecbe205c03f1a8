//go:build unix

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"sidesign/internal/chain"
	"sidesign/internal/fleet/valkey"
	"sidesign/internal/fleet/valkey/valkeytest"
	"sidesign/internal/testkit"
)

func TestReplicasKeepSharesExactBesideAReleasedOne(t *testing.T) {
	c, dir := startCluster(t, 4), t.TempDir()
	build := exec.Command("sh", "-c", `git -C .. archive 134bbc5 | tar -xC "$0" && cd "$0" && go build -o released .`, dir)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("cannot build the release: %v\n%s", err, out)
	}
	released := testkit.Prepare(t, c.replicas[0].Env)
	released.Cmd.Path = filepath.Join(dir, "released")
	c.replicas[2] = released.Launch().Listening().WaitForState(chain.Confirmed)
	c.awaitStore("1")
	for client, share := range []int{150, 30, 30, 30} {
		results := crowdOf(3, 60, func(worker, _ int) string { return c.recall(c.replicas[worker], c.tokens[client], 0) })
		testkit.Equal(t, "recalls answered", results["miss"], share)
	}
}

// relayWithDelay returns an address that leads to target, and holds back each reply.
func relayWithDelay(t *testing.T, target string, delay time.Duration) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	relay := func(near net.Conn) {
		defer near.Close()
		far, err := net.Dial("tcp", target)
		if err != nil {
			return
		}
		go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
		buffer := make([]byte, 64<<10)
		for n, err := far.Read(buffer); err == nil; n, err = far.Read(buffer) {
			time.Sleep(delay)
			_, _ = near.Write(buffer[:n])
		}
	}
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			go relay(near)
		}
	}()
	return l.Addr().String()
}

func TestADistantValkeyThatClosesIdleConnectionsStaysSharedUnderTheDocumentedACL(t *testing.T) {
	server := valkeytest.Start(t, valkeytest.Options{})
	address := strings.TrimPrefix(server.URL, "redis://")
	var acl []any
	for word := range strings.FieldsSeq(regexp.MustCompile(`ACL SETUSER .*`).FindString(testkit.ReadFile(t, "../docs/quota.md"))) {
		acl = append(acl, word)
	}
	admin := redis.NewClient(&redis.Options{Addr: address})
	defer admin.Close()
	testkit.Equal(t, "ACL", admin.Do(t.Context(), acl...).Err(), nil)
	testkit.Equal(t, "timeout", admin.ConfigSet(t.Context(), "timeout", "1").Err(), nil)
	user := "://sidesign:PASSWORD@" + relayWithDelay(t, address, 70*time.Millisecond) + "/1"
	store, err := valkey.ParseURL("redis" + user)
	testkit.Equal(t, "the URL's fault", err, nil)
	testkit.Equal(t, "check", valkey.Check(t.Context(), store), nil)

	proxy, _, tokens := meteredSigner(t, 2, "SIDESIGN_REDIS_URL", "valkey"+user, "SIDESIGN_RECALL_MISS_TTL", "1m")
	testkit.Eventually(t, "sharing", func() bool { return strings.Contains(proxy.Metrics(), "\nsidesign_store_up 1") })
	for n := range 15 { // These take longer than a connection may be idle.
		postAs(t, tokens[0], proxy.URL+pathRecall, numberedTask(n, "x")).OK()
	}
	testkit.Lacks(t, proxy.Logs(), "the shared store failed")
}

func TestAValkeyThatClosesIdleTLSConnectionsStaysShared(t *testing.T) {
	t.Parallel()
	server := valkeytest.Start(t, valkeytest.Options{TLS: true, IdleSeconds: 1})
	proxy, _, tokens := meteredSigner(t, 2, "SIDESIGN_REDIS_URL", server.URL, "SSL_CERT_FILE", server.CAFile)
	shares := func() bool { return strings.Contains(proxy.Metrics(), "\nsidesign_store_up 1") }
	testkit.Eventually(t, "sharing", shares)

	// Once the server has closed this connection, it has had cause to close all of the proxy's.
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(testkit.ReadFile(t, server.CAFile)))
	idle, err := tls.Dial("tcp", strings.TrimPrefix(server.URL, "rediss://"), &tls.Config{RootCAs: roots})
	if err != nil {
		t.Fatal(err)
	}
	defer idle.Close()
	_, _ = io.Copy(io.Discard, idle)

	crowdOf(8, 2, func(int, int) string { return proxy.Metrics() }) // Each scrape uses the store.
	postAs(t, tokens[0], proxy.URL+pathRecall, testkit.BlockedCall).OK()
	testkit.Eventually(t, "sharing", shares)
	testkit.Lacks(t, proxy.Logs(), "the shared store failed")
}

func TestOne429FromNextYearPausesForItsRetryAfterAndMovesNoWindow(t *testing.T) {
	t.Parallel()
	proxy, services, tokens := meteredSigner(t, 2)
	postAs(t, tokens[0], proxy.URL+pathRecall, testkit.BlockedCall).OK()
	services.Once(pathRecall, func(w http.ResponseWriter, r *http.Request) {
		date := time.Now().AddDate(1, 0, 0).UTC()
		w.Header().Set("Date", date.Format(http.TimeFormat))
		w.Header().Set("Retry-After", date.Add(10*time.Minute).Format(http.TimeFormat))
		testkit.Refuse(429, "RATE_LIMITED")(w, r)
	})
	postAs(t, tokens[0], proxy.URL+pathRecall, testkit.BlockedCall).Want(429, "RATE_LIMITED")
	testkit.Equal(t, "spent", proxy.Status().Quotas[0].Spent, 1)
	postAs(t, tokens[0], proxy.URL+pathCalibrate, testkit.BlockedCall).OK()
	if wait := proxy.Status().Quotas[0].PausedForSeconds; wait < 500 || wait > 600 {
		t.Errorf("paused for %d s, want 600", wait)
	}
}

func TestRotatingAchromatThroughAnotherSidesignChangesNothing(t *testing.T) {
	t.Parallel()
	proxy, _ := sidecar(t)
	before, _ := filepath.Glob(proxy.StateFile("*"))
	rotate := testkit.Run(t, proxy.Env.With("SIDESIGN_ACHROMAT_URL", proxy.URL), "rotate", "achromat")
	testkit.Contains(t, rotate.Logs(), "another sidesign")
	after, _ := filepath.Glob(proxy.StateFile("*"))
	testkit.Equal(t, "files", strings.Join(after, " "), strings.Join(before, " "))

	second := testkit.Start(t, testkit.Env{"SIDESIGN_ACHROMAT_URL": proxy.URL})
	testkit.Eventually(t, "the cause", func() bool { return strings.Contains(second.Status().Achromat.Cause, "another sidesign") })
	testkit.Equal(t, "state", second.Status().Achromat.State, chain.Unconfirmed)
}
