package state

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"time"
)

const (
	// A holder renews its lease at this interval, and loses it if that has not been seen for leaseLife.
	renewInterval = 250 * time.Millisecond
	leaseLife     = 3 * time.Second

	released = "released by "
)

// A Lease lets one of the processes that share a directory do some work while the others wait. Unlike a lock, it lapses
// if its holder is stopped. It only saves work, so where the directory is missing or read-only, everybody gets it.
//
// Its file names the latest holder, and the file's time is that of the latest renewal.
type Lease struct {
	dir          Dir
	name, holder string
}

// NewLease returns this process's claim to the named lease.
func (d Dir) NewLease(name string) *Lease { return &Lease{dir: d, name: name, holder: rand.Text()} }

func (l *Lease) path() string { return l.dir.Path("." + l.name + ".lease.lock") }

// A LeaseMark tells whether anybody has taken or released a lease since some moment.
type LeaseMark string

// Mark returns the mark for now. Take it before finding out whether the work is needed.
func (l *Lease) Mark() LeaseMark {
	if l.dir == "" {
		return ""
	}
	content, _ := os.ReadFile(l.path()) // Usually there is none.
	return LeaseMark(content)
}

// Take waits while another process holds the lease. It reports false if another has been at work since the mark,
// and so may have done the work, or if ctx has ended. Otherwise the caller holds the lease until it calls finish.
// After work that has failed, finish leaves the lease to lapse, so that the others do not all fail in quick succession.
func (l *Lease) Take(ctx context.Context, since LeaseMark) (finish func(failed bool), ok bool) {
	if _, err := os.Stat(string(l.dir)); err != nil {
		return func(bool) {}, true
	}
	for l.isHeldByAnother() {
		select {
		case <-ctx.Done():
			return nil, false
		case <-time.After(renewInterval / 2):
		}
	}
	if !l.claim(ctx, since) {
		return nil, false
	}
	renewing, stop := context.WithCancel(context.Background())
	go l.renew(renewing)
	return func(failed bool) {
		stop()
		if !failed {
			_ = os.WriteFile(l.path(), []byte(released+rand.Text()), 0o600)
		}
	}, true
}

func (l *Lease) isHeldByAnother() bool {
	info, err := os.Stat(l.path())
	holder := string(l.Mark())
	return err == nil && time.Since(info.ModTime()).Abs() < leaseLife && holder != l.holder && !strings.HasPrefix(holder, released)
}

// claim writes the holder's name, unless the file has changed since the mark.
func (l *Lease) claim(ctx context.Context, since LeaseMark) bool {
	ctx, cancel := context.WithTimeout(ctx, leaseLife)
	defer cancel()
	if unlock, err := l.dir.Lock(ctx, l.name); err == nil {
		defer unlock()
	}
	if l.Mark() != since {
		return false
	}
	_ = os.WriteFile(l.path(), []byte(l.holder), 0o600)
	return true
}

func (l *Lease) renew(ctx context.Context) {
	for tick := time.Tick(renewInterval); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-tick:
			_ = os.Chtimes(l.path(), now, now)
		}
	}
}
