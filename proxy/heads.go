package proxy

import (
	"container/list"
	"sync"
	"time"
)

// heads bounds the memory of the long request heads that nobody has been charged for yet: those that are still
// arriving, and those of requests that are being refused. Whoever sends such a head may be a stranger, so heads have
// slots of their own, and the oldest head gives way.
type heads struct {
	mu      sync.Mutex
	used    int       // by the holders
	leaving int       // by heads that have had to give way, and are still in memory
	holders list.List // of *meteredConn, the oldest first
}

// A headShare is what one connection holds of [heads], whose lock guards it.
type headShare struct {
	slots   int
	place   *list.Element
	gaveWay bool
}

// hold raises the connection's share to so many slots. It reports false if the connection has had to give way.
func (h *heads) hold(m *meteredConn, slots int) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if m.share.gaveWay || h.leaving >= maxHeadSlots { // Heads come faster than they can be let go.
		return false
	}
	if m.share.place == nil {
		m.share.place = h.holders.PushBack(m)
	}
	h.used, m.share.slots = h.used+slots-m.share.slots, slots
	for h.used > maxHeadSlots {
		oldest := h.holders.Front().Value.(*meteredConn)
		h.holders.Remove(oldest.share.place)
		h.used, h.leaving, oldest.share.gaveWay = h.used-oldest.share.slots, h.leaving+oldest.share.slots, true
		_ = oldest.SetDeadline(time.Now()) // Its own goroutine wakes, and tells the agent.
	}
	return !m.share.gaveWay
}

// release gives the connection's slots back. It reports false if the connection has had to give way.
func (h *heads) release(m *meteredConn) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if m.share.gaveWay {
		h.leaving -= m.share.slots
	} else if m.share.place != nil {
		h.holders.Remove(m.share.place)
		h.used -= m.share.slots
	}
	m.share.slots, m.share.place = 0, nil
	return !m.share.gaveWay
}
