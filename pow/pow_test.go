package pow

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
)

// published returns the puzzle of the protocol's test vector. The nonce 7549
// gives it 17 zero bits.
func published(difficulty int) Puzzle {
	return Puzzle{
		Challenge:  "EoI8yTsHQvEUsyaAHydHIjYhx8tIlHh26aHmIaKqZlQ",
		PublicKey:  "A6EHv_POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg",
		Difficulty: difficulty,
	}
}

func TestVerify(t *testing.T) {
	for _, tt := range []struct {
		name       string
		difficulty int
		nonce      string
		want       bool
	}{
		{"the protocol's vector", 16, "7549", true},
		{"just enough zero bits", 17, "7549", true},
		{"one zero bit short", 18, "7549", false},
		{"another nonce", 16, "754a", false},
		{"more bits than a digest has", 257, "7549", false},
		// At difficulty 0 only the form of the nonce matters.
		{"shortest", 0, "0", true},
		{"longest", 0, "0123456789abcdef0123456789abcdef", true},
		{"empty", 0, "", false},
		{"too long", 0, strings.Repeat("0", 33), false},
		{"upper case", 0, "7A49", false},
		{"not hex", 0, "75g9", false},
	} {
		if got := published(tt.difficulty).Verify(tt.nonce); got != tt.want {
			t.Errorf("%s: Verify(%q) at difficulty %d = %t, want %t", tt.name, tt.nonce, tt.difficulty, got, tt.want)
		}
	}
}

func TestSolveHandlesAnyLength(t *testing.T) {
	for n := range 200 {
		p := Puzzle{Challenge: strings.Repeat("c", n/2), PublicKey: strings.Repeat("k", n-n/2), Difficulty: n % 14}
		if nonce, err := p.Solve(t.Context(), nil); err != nil || !p.Verify(nonce) {
			t.Errorf("%+v: Solve = %q, %v, want a solution", p, nonce, err)
		}
	}
}

func TestSolveRefusesDifficultyOutOfRange(t *testing.T) {
	// The context has ended so that a puzzle wrongly accepted fails at once.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, difficulty := range []int{-1, MaxDifficulty + 1} {
		_, err := published(difficulty).Solve(ctx, nil)
		want := fmt.Sprintf("difficulty of %d bits is outside the supported range, 0 to 40", difficulty)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Solve error = %v, want one that says %q", err, want)
		}
	}
}

func TestSolveReportsProgressUntilCanceled(t *testing.T) {
	if testing.Short() {
		t.Skip("it keeps a core busy, which -short leaves out")
	}
	cause := errors.New("shutting down")
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	_, err := published(MaxDifficulty).Solve(ctx, func(hashes uint64) {
		if hashes > 0 {
			cancel(cause)
		}
	})
	if !errors.Is(err, cause) {
		t.Errorf("Solve error = %v, want %v", err, cause)
	}
}
