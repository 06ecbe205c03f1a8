package quota

import (
	"cmp"
	"maps"
	"sync"
)

const (
	// silentRefreshes is after how many of our own refreshes a replica that has made none counts as gone.
	silentRefreshes = 10
	// assumedReplicas stands for their number until the store has answered.
	assumedReplicas = 3
)

// A fleet knows how many replicas shared the store when that last answered.
type fleet struct {
	mu        sync.Mutex
	refreshes int64 // that have succeeded
	peers     map[string]peer
}

// A peer is a replica, which may be this one.
type peer struct {
	beat    int64 // the latest
	heardAt int64 // our own count of refreshes when that came
}

// nextBeat returns the number by which this replica shows that it is alive.
func (f *fleet) nextBeat() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.refreshes + 1
}

// update takes in the counts of a refresh.
func (f *fleet) update(known counts) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refreshes++
	maps.DeleteFunc(f.peers, func(replica string, p peer) bool {
		return !f.isAlive(p) && known[counter{kind: alive, replica: replica}] == 0 // Its last beat has left with its hour.
	})
	for c, beat := range known {
		if c.kind == alive && beat > f.peers[c.replica].beat {
			f.peers[c.replica] = peer{beat, f.refreshes}
		}
	}
}

func (f *fleet) isAlive(p peer) bool { return f.refreshes-p.heardAt <= silentRefreshes }

func (f *fleet) size() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := 0
	for _, p := range f.peers {
		if f.isAlive(p) {
			n++
		}
	}
	return cmp.Or(n, assumedReplicas)
}
