package state

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
)

// A Watcher polls files, which sees through any swap of symbolic links and works
// on every system and file system.
type Watcher struct {
	log     *zap.Logger
	watches []*watch
	force   chan struct{}

	mu     sync.Mutex
	faults map[string]string
}

// NewWatcher returns a Watcher of nothing yet.
func NewWatcher(log *zap.Logger) *Watcher {
	return &Watcher{log: log, force: make(chan struct{}, 1), faults: map[string]string{}}
}

// A watch is one thing that is loaded from files. A load that fails changes nothing.
type watch struct {
	name         string
	load         func() error
	paths        []string
	loaded, seen []fs.FileInfo // the files at the last load, and at the last poll
	failed       bool
}

// Add loads the named thing now, and again whenever a file at paths changes.
// It must not be called once [Watcher.Run] has been.
func (r *Watcher) Add(name string, load func() error, paths ...string) error {
	w := &watch{name: name, load: load, paths: paths}
	w.loaded = w.stat()
	// A pipe, such as a shell's <(…), can be read only once.
	if !slices.ContainsFunc(w.loaded, func(info fs.FileInfo) bool { return info != nil && !info.Mode().IsRegular() }) {
		r.watches = append(r.watches, w)
	}
	return load()
}

func (w *watch) stat() []fs.FileInfo {
	infos := make([]fs.FileInfo, len(w.paths))
	for i, path := range w.paths {
		infos[i], _ = os.Stat(path) // Nil for a missing file, which is for load to judge.
	}
	return infos
}

func sameFiles(a, b []fs.FileInfo) bool {
	return slices.EqualFunc(a, b, func(a, b fs.FileInfo) bool {
		if a == nil || b == nil {
			return a == b
		}
		return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size() && a.Mode() == b.Mode()
	})
}

// Force makes the Watcher load everything again, changed or not.
func (r *Watcher) Force() {
	select {
	case r.force <- struct{}{}:
	default:
	}
}

// Run watches until ctx ends.
func (r *Watcher) Run(ctx context.Context) {
	for tick := time.Tick(time.Second); ; {
		forced := false
		select {
		case <-ctx.Done():
			return
		case <-r.force:
			forced = true
		case <-tick:
		}
		for _, w := range r.watches {
			// A change must last for two polls, so that a file is not read half-saved.
			now := w.stat()
			// A failed load is tried again, since a cure such as chown may change nothing that we look at.
			if forced || (w.failed || !sameFiles(now, w.loaded)) && sameFiles(now, w.seen) {
				err := w.load()
				w.loaded, w.failed = now, err != nil
				r.report(w.name, err)
			}
			w.seen = now
		}
	}
}

func (r *Watcher) report(name string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		delete(r.faults, name)
		r.log.Info("reloaded", zap.String("what", name))
		return
	}
	if r.faults[name] != err.Error() {
		r.faults[name] = err.Error()
		r.log.Error("cannot reload; keeping what was loaded before", zap.String("what", name), zap.Error(err))
	}
}

// Errors says, for each thing that has failed to load again, why.
func (r *Watcher) Errors() map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.faults)
}
