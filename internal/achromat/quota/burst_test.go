package quota_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sidesign/internal/achromat"
	"sidesign/internal/achromat/quota/fleettest"
	"sidesign/internal/fleet/valkey"
	"sidesign/internal/fleet/valkey/valkeytest"
)

// distant returns the URL of a relay that delays each of the server's answers.
func distant(t *testing.T, server *valkeytest.Server, delay time.Duration) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			far, err := net.Dial("tcp", strings.TrimPrefix(server.URL, "redis://"))
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
			go func() { _, _ = io.Copy(lateWriter{near, delay}, far); _ = near.Close() }()
		}
	}()
	return "redis://" + l.Addr().String()
}

type lateWriter struct {
	to    io.Writer
	delay time.Duration
}

func (w lateWriter) Write(p []byte) (int, error) {
	time.Sleep(w.delay)
	return w.to.Write(p)
}

// burst sends n recalls of different tasks at once, over all replicas, and returns how many passed.
func burst(t *testing.T, r *fleettest.Rig, client string, n int) int {
	var passed atomic.Int64
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() {
			if r.Next().Send(t.Context(), client, achromat.Recall, fleettest.Task(int(client[0])*1000+i)).Status == http.StatusOK {
				passed.Add(1)
			}
		})
	}
	all.Wait()
	return int(passed.Load())
}

func TestABurstOverrunsNoShare(t *testing.T) {
	for _, delay := range []time.Duration{0, 50 * time.Millisecond} {
		for _, ttl := range []time.Duration{0, time.Minute} {
			r := fleettest.New(t, fleettest.Settings{Clients: four().Clients, TTL: ttl})
			url := distant(t, valkeytest.Start(t, valkeytest.Options{}), delay)
			for range 3 {
				r.AddReplica(url)
			}
			r.AwaitSharing()
			if got := [2]int{burst(t, r, "a", 450), burst(t, r, "b", 60)}; got != [2]int{150, 30} {
				t.Errorf("%v away, with a TTL of %v: the clients got %v", delay, ttl, got)
			}
		}
	}
}

func TestWithoutTheStoreReplicasTogetherLeaveTheReservedParts(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*fleettest.Rig){
		"down":      func(r *fleettest.Rig) { r.Valkey.Kill() },
		"read-only": func(r *fleettest.Rig) { r.Inspect().Do(t.Context(), "REPLICAOF", "127.0.0.1", "1") },
	} {
		r := fleettest.OnValkey(t, four(), 4)
		r.Recalls("a", 10)
		r.WantSpent(10)
		for _, replica := range r.Replicas {
			fleettest.Await(t, "the others", func() bool { return replica.Quota.KnownReplicas() == 4 })
		}
		fail(r)
		got := [4]int{burst(t, r, "a", 448), burst(t, r, "b", 100), burst(t, r, "c", 100), burst(t, r, "d", 100)}
		if got != [4]int{140, 28, 28, 28} { // Each replica's part is rounded down.
			t.Errorf("%s: the clients got %v", name, got)
		}
	}
}

func TestTheCacheUsesTheOnePool(t *testing.T) {
	t.Parallel()
	r := fleettest.OnValkey(t, fleettest.Settings{Clients: four().Clients, TTL: time.Minute, MissTTL: time.Minute}, 1)
	burst(t, r, "a", 100)
	if list := r.Inspect().ClientList(t.Context()).Val(); strings.Count(list, "\n") != 8+1 {
		t.Errorf("the connections, with ours, are:\n%s", list)
	}
}

func TestAClusterIsRefusedByName(t *testing.T) {
	t.Parallel()
	r := fleettest.New(t, four())
	r.Valkey = valkeytest.Start(t, valkeytest.Options{Cluster: true})
	server := r.Inspect()
	server.ClusterAddSlotsRange(t.Context(), 0, 16383)
	fleettest.Await(t, "the cluster", func() bool { return server.Set(t.Context(), "a", 1, 0).Err() == nil })
	r.AddReplica(r.Valkey.URL)
	fleettest.Await(t, "the warning", func() bool { return r.Logs.Len() > 0 })
	address, err := valkey.ParseURL(r.Valkey.URL)
	if err != nil {
		t.Fatal(err)
	}
	for _, said := range []string{fmt.Sprint(valkey.Check(t.Context(), address)), fmt.Sprint(r.Logs.All())} {
		if !strings.Contains(said, "cluster mode") {
			t.Errorf("got %s", said)
		}
	}
}
