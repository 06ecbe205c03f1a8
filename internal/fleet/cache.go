package fleet

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	"sidesign/signer"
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
	key             digest
	stored, expires time.Time
	content         []byte
}

func (e *entry) size() int { return cap(e.content) + entryOverhead }

// A cache holds recall hits, in memory first and in the store second.
type cache struct {
	ttl   time.Duration
	now   func() time.Time
	store *store

	hits, misses atomic.Uint64

	mu      sync.Mutex
	entries map[digest]*list.Element
	order   list.List // of *entry, the most recently used first
	bytes   int
	flights map[digest]*flight
}

func newCache(ttl time.Duration, now func() time.Time, s *store) *cache {
	return &cache{ttl: ttl, now: now, store: s, entries: map[digest]*list.Element{}, flights: map[digest]*flight{}}
}

// fresh also applies our own TTL, which may be shorter than that of the replica
// that stored e.
func (c *cache) fresh(e *entry) bool {
	now := c.now()
	return now.Before(e.expires) && now.Sub(e.stored) < c.ttl
}

// join returns the entry for key if there is one in memory. Otherwise it returns
// the flight that is fetching it; a caller who leads that must land it.
func (c *cache) join(key digest) (e *entry, fl *flight, leads bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if element := c.entries[key]; element != nil {
		if e := element.Value.(*entry); c.fresh(e) {
			c.order.MoveToFront(element)
			return e, nil, false
		}
		c.evict(element)
	}
	if fl := c.flights[key]; fl != nil {
		return nil, fl, false
	}
	fl = &flight{landed: make(chan struct{})}
	c.flights[key] = fl
	return nil, fl, true
}

func (c *cache) land(key digest, fl *flight) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.flights, key)
	close(fl.landed)
}

// fetch returns the entry that another replica stored for key, or nil.
func (c *cache) fetch(identity *signer.Key, key digest, wait *patience) *entry {
	e := unseal(identity, key, c.store.get(key, wait))
	if e == nil || !c.fresh(e) {
		return nil
	}
	c.remember(e)
	return e
}

// keep stores e here and for the other replicas.
func (c *cache) keep(identity *signer.Key, e *entry, wait *patience) {
	if len(e.content) > maxEntryBytes {
		return
	}
	c.remember(e)
	if c.store.usable(wait) {
		c.store.set(e.key, seal(identity, e), c.ttl, wait)
	}
}

func (c *cache) remember(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.entries[e.key]; old != nil {
		c.evict(old)
	}
	c.entries[e.key] = c.order.PushFront(e)
	for c.bytes += e.size(); c.bytes > maxCacheBytes; {
		c.evict(c.order.Back())
	}
}

// evict needs the lock held.
func (c *cache) evict(element *list.Element) {
	e := c.order.Remove(element).(*entry)
	delete(c.entries, e.key)
	c.bytes -= e.size()
}
