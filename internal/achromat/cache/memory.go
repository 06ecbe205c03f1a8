package cache

import (
	"container/list"
	"sync"
	"time"
)

const (
	maxCacheBytes = 4 << 20

	// maxEntryBytes is several times the largest lesson that the protocol allows.
	maxEntryBytes = 128 << 10

	// entryOverhead is about what an entry takes besides its content.
	entryOverhead = 256
)

// An entry is the body of a recall's 200.
type entry struct {
	key      digest
	miss     bool
	born     time.Time // on the monotonic clock
	lifetime time.Duration
	content  []byte
}

func (e *entry) size() int { return cap(e.content) + entryOverhead }

// A sharedCall is a recall in flight that identical ones wait for. The request
// that makes it is its leader, and sets the other fields before done is closed.
// Those that wait are its followers.
type sharedCall struct {
	done chan struct{}

	entry     *entry        // nil unless there is a 200 to share
	pairedAt  int64         // the task's latest pairing that the leader knew of
	failure   int           // the status of sidesign's own error, if the leader got one
	storeWait time.Duration // how long the leader waited for Valkey
}

// memory holds this replica's entries, up to maxCacheBytes, and its calls in
// flight. One lock covers both, so that a recall cannot miss an entry and also
// the call that stores it.
type memory struct {
	fresh   func(*entry) bool
	resetAt time.Time // by the service's clock; what was stored until then is ignored

	mu      sync.Mutex
	entries map[digest]*list.Element
	order   list.List // of *entry, the most recently used first
	bytes   int
	calls   map[digest]*sharedCall
}

func newMemory(fresh func(*entry) bool, resetAt time.Time) *memory {
	return &memory{fresh: fresh, resetAt: resetAt, entries: map[digest]*list.Element{}, calls: map[digest]*sharedCall{}}
}

// getOrJoin returns the entry for key if there is a fresh one. Otherwise it returns
// the call in flight for key. If there was none, the caller is the leader of a
// new one, and must finish it.
func (m *memory) getOrJoin(key digest) (e *entry, call *sharedCall, isLeader bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.getLocked(key); e != nil {
		return e, nil, false
	}
	if call := m.calls[key]; call != nil {
		return nil, call, false
	}
	call = &sharedCall{done: make(chan struct{})}
	m.calls[key] = call
	return nil, call, true
}

// get returns the entry for key if there is a fresh one.
func (m *memory) get(key digest) *entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.getLocked(key)
}

func (m *memory) getLocked(key digest) *entry {
	element := m.entries[key]
	if element == nil {
		return nil
	}
	e := element.Value.(*entry)
	if !m.fresh(e) {
		m.evictLocked(element)
		return nil
	}
	m.order.MoveToFront(element)
	return e
}

// finish wakes call's followers.
func (m *memory) finish(key digest, call *sharedCall) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.calls, key)
	close(call.done)
}

// put adds e, and evicts the least recently used entries until it fits.
func (m *memory) put(e *entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if old := m.entries[e.key]; old != nil {
		m.evictLocked(old)
	}
	m.entries[e.key] = m.order.PushFront(e)
	for m.bytes += e.size(); m.bytes > maxCacheBytes; {
		m.evictLocked(m.order.Back())
	}
}

func (m *memory) evictLocked(element *list.Element) {
	e := m.order.Remove(element).(*entry)
	delete(m.entries, e.key)
	m.bytes -= e.size()
}
