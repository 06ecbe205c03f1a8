package sandbox

const recentSize = 1 << 16

// A recent is a map that keeps at least its last recentSize entries and at most
// twice as many, so that a long load test cannot fill the memory. The zero value
// is empty.
type recent[K comparable, V any] struct{ young, old map[K]V }

func (r *recent[K, V]) get(key K) (V, bool) {
	if value, found := r.young[key]; found {
		return value, true
	}
	value, found := r.old[key]
	return value, found
}

func (r *recent[K, V]) put(key K, value V) {
	if r.young == nil || len(r.young) == recentSize {
		r.young, r.old = map[K]V{}, r.young
	}
	r.young[key] = value
}
