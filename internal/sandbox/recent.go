package sandbox

import (
	"cmp"
	"maps"
	"slices"
)

const recentSize = 1 << 16

// A recent is a map that keeps at least its last size entries and at most twice
// as many, so that a long load test cannot fill the memory. The zero value is
// empty, and its size is recentSize.
type recent[K comparable, V any] struct {
	size       int
	young, old map[K]V
}

func (r *recent[K, V]) get(key K) (V, bool) {
	if value, found := r.young[key]; found {
		return value, true
	}
	value, found := r.old[key]
	return value, found
}

func (r *recent[K, V]) put(key K, value V) {
	r.remove(key)
	if r.young == nil || len(r.young) == cmp.Or(r.size, recentSize) {
		r.young, r.old = map[K]V{}, r.young
	}
	r.young[key] = value
}

func (r *recent[K, V]) remove(key K) {
	delete(r.young, key)
	delete(r.old, key)
}

// values returns all that it holds, in no order.
func (r *recent[K, V]) values() []V {
	return slices.AppendSeq(slices.Collect(maps.Values(r.old)), maps.Values(r.young))
}
