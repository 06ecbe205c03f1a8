package inbound

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"sidesign/internal/service"
)

// A listener knows every connection that it has accepted, tunnels too, until
// that is closed, and keeps their number within the limits.
//
// With no clients, a connection beyond maxConnections is refused. With clients it
// must first be heard, since it may belong to one that has none yet. It is then a
// newcomer, and what gives way to it is decided in add and claim.
type listener struct {
	net.Listener
	tls        *tls.Config
	hasClients bool
	log        *zap.Logger

	refused, evicted prometheus.Counter
	refusing         counter
	longHeads        counter

	mu        sync.Mutex
	conns     map[*conn]struct{}
	newcomers int // those of conns that have no owner
	accounts  map[string]*account
}

func newListener(l net.Listener, opts Options) *listener {
	return &listener{
		Listener: l, tls: opts.TLS, hasClients: opts.Clients != nil, log: opts.Log,
		conns: map[*conn]struct{}{}, accounts: map[string]*account{},
	}
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		raw, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if c := l.add(raw); c != nil {
			return newWire(l.secure(c), c), nil
		}
		l.refused.Inc()
		if l.refusing.take(1, maxNewcomers) {
			go l.refuse(l.secure(raw))
		} else {
			_ = raw.Close()
		}
	}
}

func (l *listener) secure(c net.Conn) net.Conn {
	if l.tls == nil {
		return c
	}
	return tls.Server(c, l.tls)
}

// add returns raw as a newcomer, or nil if there is no room for it. When there
// are too many, the one that has failed to authenticate for longest gives way.
func (l *listener) add(raw net.Conn) *conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.conns) >= maxConnections {
		if !l.hasClients {
			return nil
		}
		if l.newcomers >= maxNewcomers && !l.evict(func(c *conn) bool { return c.owner == nil }, acceptedBefore) {
			return nil
		}
	}
	c := &conn{Conn: raw, listener: l, accepted: time.Now()}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.markIdle()
	l.conns[c] = struct{}{}
	l.newcomers++
	return c
}

// claim counts c as a connection of the named client, whose account it returns.
// If clients hold all that they may, the one that holds most gives one up. If
// that is this client, it gets an error instead.
func (l *listener) claim(c *conn, name string) (*account, error) {
	if c.owner != nil && c.owner.name == name {
		return c.owner, nil // No lock is needed, since only c's own requests set its owner.
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, open := l.conns[c]; !open {
		return nil, tooManyConnections()
	}
	owner := l.accounts[name]
	if owner == nil {
		owner = &account{name: name}
		l.accounts[name] = owner
	}
	holdsMore := func(other *conn) bool { return other.owner != nil && other.owner.connections > owner.connections+1 }
	if c.owner == nil && len(l.conns)-l.newcomers >= maxConnections && !l.evict(holdsMore, neededLess) {
		l.refused.Inc()
		return nil, tooManyConnections()
	}
	l.disown(c) // A load balancer may bring several clients' requests on one connection.
	c.owner = owner
	owner.connections++
	return owner, nil
}

func acceptedBefore(a, b *conn) bool { return a.accepted.Before(b.accepted) }

// neededLess orders connections by how many their client holds, and then puts the
// longest idle first. Tunnels and half-sent requests are not idle, so come last.
func neededLess(a, b *conn) bool {
	if a.owner.connections != b.owner.connections {
		return a.owner.connections > b.owner.connections
	}
	aIdle, bIdle := a.idleSince.Load(), b.idleSince.Load()
	return aIdle != 0 && (bIdle == 0 || aIdle < bIdle)
}

// evict closes the first of the eligible connections in the given order, and
// reports whether there was one. It never takes one with a request in flight.
// The caller holds the lock.
func (l *listener) evict(eligible func(*conn) bool, before func(a, b *conn) bool) bool {
	for {
		var first *conn
		for c := range l.conns {
			if c.phase.Load() == waiting && eligible(c) && (first == nil || before(c, first)) {
				first = c
			}
		}
		if first == nil {
			return false
		}
		if first.dismiss() {
			l.forget(first)
			_ = first.Conn.Close()
			l.evicted.Inc()
			return true
		}
	}
}

// forget ends the count of c, if that has not been done. The caller holds the lock.
func (l *listener) forget(c *conn) {
	if _, open := l.conns[c]; open {
		delete(l.conns, c)
		l.disown(c)
		c.cancel()
	}
}

func (l *listener) disown(c *conn) {
	if c.owner == nil {
		l.newcomers--
	} else {
		c.owner.connections--
	}
}

func (l *listener) open() []*conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.conns))
}

// refuse tells a client that there are too many connections, in under a second.
func (l *listener) refuse(c net.Conn) {
	defer l.refusing.give(1)
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(time.Second))
	// Clients discard a reply that comes before their request has left.
	_, _ = c.Read(make([]byte, 1))
	writeRefusal(c, tooManyConnections())
	_, _ = io.Copy(io.Discard, c) // Closing with unread bytes would reset the reply away.
}

func tooManyConnections() *service.Error {
	return service.Overloaded(fmt.Sprintf("sidesign has %d connections open, which is its limit; close some, or try again shortly", maxConnections))
}
