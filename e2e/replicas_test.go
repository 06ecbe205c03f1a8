//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sidesign/internal/chain"
	"sidesign/internal/fleet/valkey/valkeytest"
	"sidesign/internal/testkit"
)

// The tests in this file do not run in parallel: a replica that is kept from the
// processor for 200 ms takes Valkey to have failed, and goes on alone.

const (
	knownTasks  = 5 // as many new lessons as a key may have in an hour
	recallQuota = 240
)

// A cluster is three replicas with one key and one Valkey, before `sidesign sandbox --quotas`.
type cluster struct {
	t        *testing.T
	valkey   *valkeytest.Server
	plain    testkit.Env // for a proxy with the same key, but no clients, cache or Valkey
	replicas []*testkit.Process
	tokens   []string
	agent    *http.Client
}

func startCluster(t *testing.T, clients int, settings ...string) *cluster {
	t.Helper()
	c := &cluster{t: t, valkey: valkeytest.Start(t, valkeytest.Options{Password: "planted-password", TLS: true})}
	c.agent = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}, Timeout: time.Minute}
	t.Cleanup(c.agent.CloseIdleConnections)

	// The sandbox's process has the real clock, and a new hour would refill the quota.
	testkit.Eventually(t, "the hour to turn", func() bool { return time.Now().Unix()%3600 < 3600-55 })
	services := testkit.Start(t, nil, "sandbox", "--quotas")
	c.plain = testkit.Env{
		"SIDESIGN_ACHROMAT_URL": services.URL, "SIDESIGN_AIGENT_URL": services.URL,
		"SIDESIGN_STATE_DIR": filepath.Join(t.TempDir(), "state"),
	}
	var file string
	file, c.tokens = enrol(t, clients)
	env := c.plain.With("SIDESIGN_CLIENTS_FILE", file, "SIDESIGN_REDIS_URL", c.valkey.URL, "SSL_CERT_FILE", c.valkey.CAFile).With(settings...)
	for range 3 {
		replica := testkit.Start(t, env)
		c.replicas = append(c.replicas, replica.WaitForState(chain.Confirmed))
	}
	c.awaitStore("1")
	return c
}

func (c *cluster) awaitStore(up string) {
	c.t.Helper()
	for _, replica := range c.replicas {
		testkit.Eventually(c.t, "sidesign_store_up to be "+up, func() bool { return strings.Contains(replica.Metrics(), "\nsidesign_store_up "+up) })
	}
}

func (c *cluster) teachKnownTasks() {
	for n := range knownTasks {
		teach(c.t, c.replicas[n%len(c.replicas)], c.tokens[n%len(c.tokens)], n)
	}
}

// recallsReceived asks the sandbox itself, by using up what is left of the key's quota.
func (c *cluster) recallsReceived() int {
	left, _ := recallUntilRefused(c.t, testkit.Start(c.t, c.plain).WaitForState(chain.Confirmed), "")
	return recallQuota - left
}

// recall returns "hit", "miss", or what went wrong. Any goroutine may call it.
func (c *cluster) recall(replica *testkit.Process, token string, task int) string {
	url := strings.Replace(replica.URL, "//", "//agent:"+token+"@", 1) + pathRecall
	resp, err := c.agent.Post(url, "application/json", strings.NewReader(numberedTask(task, "x")))
	if err != nil {
		return "no reply"
	}
	defer resp.Body.Close()
	switch body, err := io.ReadAll(resp.Body); {
	case err != nil:
		return "no reply"
	case resp.StatusCode != http.StatusOK:
		return fmt.Sprint(resp.StatusCode, " from ", resp.Header.Get("Sidesign-Source"))
	case strings.Contains(string(body), `"match":true`):
		return "hit"
	default:
		return "miss"
	}
}

// crowdOf runs workers that each call do so many times, and counts the results.
func crowdOf(workers, each int, do func(worker, i int) string) map[string]int {
	var (
		running sync.WaitGroup
		mu      sync.Mutex
		results = map[string]int{}
	)
	for worker := range workers {
		running.Go(func() {
			for i := range each {
				result := do(worker, i)
				mu.Lock()
				results[result]++
				mu.Unlock()
			}
		})
	}
	running.Wait()
	return results
}

func TestReplicasAnswer10000RecallsWithAtMost60Calls(t *testing.T) {
	c := startCluster(t, 50, "SIDESIGN_RECALL_CACHE_TTL", "10m")
	c.teachKnownTasks()
	results := crowdOf(50, 200, func(client, i int) string {
		return c.recall(c.replicas[(client+i)%3], c.tokens[client], (client+i)%knownTasks)
	})
	received := c.recallsReceived()
	t.Logf("the clients got %v, and the service %d recalls", results, received)
	testkit.Equal(t, "hits", results["hit"], 10_000)
	if received < knownTasks || received > 60 {
		t.Errorf("the service got %d recalls, want %d to 60", received, knownTasks)
	}
}

func TestReplicasHoldALoopingClientToItsShare(t *testing.T) {
	c := startCluster(t, 4)
	for client, share := range []int{150, 30, 30, 30} {
		results := crowdOf(6, 50, func(worker, _ int) string { return c.recall(c.replicas[worker%3], c.tokens[client], 0) })
		t.Logf("client %d got %v", client, results)
		testkit.Equal(t, "recalls answered", results["miss"], share)
		testkit.Equal(t, "recalls refused", results["429 from proxy"], 300-share)
	}
	testkit.Equal(t, "recalls that the service got", c.recallsReceived(), recallQuota)
}

func TestReplicasOutliveValkeyAndEachOther(t *testing.T) {
	c := startCluster(t, 10, "SIDESIGN_RECALL_CACHE_TTL", "10m")
	c.teachKnownTasks()

	// Every tenth recall is of an unknown task, so that each stage needs the quota
	// and the service as well as the cache. Those to a doomed replica may fail.
	var unknown atomic.Int64
	survive := func(stage string, doomed *testkit.Process, midway func()) {
		var made atomic.Int64
		results := crowdOf(10, 40, func(client, i int) string {
			if made.Add(1) == 200 {
				midway()
			}
			replica, task, want := c.replicas[(client+i)%len(c.replicas)], (client+i)%knownTasks, "hit"
			if i%10 == client {
				task, want = knownTasks+int(unknown.Add(1)), "miss"
			}
			if got := c.recall(replica, c.tokens[client], task); got != want && (replica != doomed || got != "no reply") {
				return got
			}
			return "as expected"
		})
		testkit.Equal(t, stage, fmt.Sprint(results), "map[as expected:400]")
	}

	survive("Valkey is killed", nil, c.valkey.Kill)
	c.awaitStore("0")
	c.valkey.Restart()
	c.awaitStore("1")

	var resume func()
	survive("Valkey hangs", nil, func() { resume = c.valkey.Hang() })
	c.awaitStore("0")
	resume()
	c.awaitStore("1")

	survive("a replica is killed", c.replicas[2], c.replicas[2].Kill)

	// Only requests in flight at a failure can be miscounted.
	// A replica that found the store slow hands its counts over a moment later.
	received := c.recallsReceived()
	testkit.Eventually(t, fmt.Sprintf("the replicas to count about %d recalls, as the service did", received), func() bool {
		counted := c.replicas[0].Status().Quotas[0].Spent
		return counted >= received-10 && counted <= received+10
	})
	for _, replica := range c.replicas {
		testkit.Lacks(t, replica.Logs(), "planted-password", "\nredis: ")
	}
}
