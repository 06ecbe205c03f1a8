package cache

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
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

// memory holds this replica's entries, up to maxCacheBytes.
type memory struct {
	mu      sync.Mutex
	entries *simplelru.LRU[digest, *entry]
	bytes   int
}

func newMemory() *memory {
	m := new(memory)
	// It fails only for a size below one.
	m.entries, _ = simplelru.NewLRU(maxCacheBytes/entryOverhead, func(_ digest, e *entry) { m.bytes -= e.size() })
	return m
}

// get returns the entry for key, or nil.
func (m *memory) get(key digest) *entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	e, _ := m.entries.Get(key)
	return e
}

// put adds e, and evicts the least recently used entries until it fits.
func (m *memory) put(e *entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries.Remove(e.key)
	m.entries.Add(e.key, e)
	for m.bytes += e.size(); m.bytes > maxCacheBytes; {
		m.entries.RemoveOldest()
	}
}
