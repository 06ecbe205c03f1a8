//go:build !purego

package pow

import (
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/cpu"
)

func TestAVX2KernelMatchesPortable(t *testing.T) {
	need(t, "AVX2", cpu.X86.HasAVX2)
	testAgainstPortable(t, hashAVX2)
}

func TestAVX512KernelMatchesPortable(t *testing.T) {
	need(t, "AVX-512", cpu.X86.HasAVX512F)
	testAgainstPortable(t, hashAVX512)
}

func testAgainstPortable(t *testing.T, hash kernel) {
	t.Helper()
	forRandomBatches(func(b *batch) {
		hash(b)
		got := b.heads
		hashPortable(b)
		for i, want := range &b.heads {
			if got[i] != want {
				t.Fatalf("%d-byte prefix, nonce %s: head = %08x, want %08x", len(b.prefix), b.nonce(i), got[i], want)
			}
		}
	})
}

func TestFasterKernelWinsDespiteAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := fruitless(2 * time.Millisecond)
		pause := time.Second
		fast := func(*batch) {
			time.Sleep(time.Millisecond + pause)
			pause = 0
		}
		for _, winner := range []kernel{faster(fast, slow), faster(slow, fast)} {
			start := time.Now()
			winner(newBatch(""))
			if got := time.Since(start); got != time.Millisecond {
				t.Errorf("the winner takes %v, want 1ms", got)
			}
		}
	})
}

func BenchmarkAVX2(b *testing.B) {
	need(b, "AVX2", cpu.X86.HasAVX2)
	benchmarkKernel(b, hashAVX2)
}

func BenchmarkAVX512(b *testing.B) {
	need(b, "AVX-512", cpu.X86.HasAVX512F)
	benchmarkKernel(b, hashAVX512)
}

func need(tb testing.TB, feature string, present bool) {
	tb.Helper()
	if !present {
		tb.Skipf("this CPU lacks %s", feature)
	}
}
