package limit

import (
	"context"
	"testing"
	"testing/synctest"
)

func takeAll(l *Limiter, client string) (n int) {
	for l.Take(client, 1) {
		n++
	}
	return n
}

func TestALoneClientGetsTheLimitAndEachOtherHalfOfWhatIsLeft(t *testing.T) {
	l := New(1024)
	for i, want := range []int{1024, 128, 64, 32} {
		if got := takeAll(l, string(rune('a'+i))); got != want {
			t.Errorf("client %d got %d, want %d", i, got, want)
		}
	}
	if l.Give("a", 1024); takeAll(l, "a") != 800 {
		t.Error("what was given back cannot be taken again")
	}
}

func TestWaitEndsWithRoomOrWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, results := New(1), make(chan error, 2)
		l.Take("a", 1)
		ctx, cancel := context.WithCancel(t.Context())
		for range 2 {
			go func() { results <- l.Wait(ctx, "a", 1) }()
		}
		if synctest.Wait(); len(results) != 0 {
			t.Fatal("it did not wait")
		}
		if l.Give("a", 1); <-results != nil {
			t.Error("room did not end a wait")
		}
		if cancel(); <-results == nil {
			t.Error("two took the room for one")
		}
	})
}
