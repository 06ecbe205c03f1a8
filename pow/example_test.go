package pow_test

import (
	"context"
	"fmt"
	"log"

	"sidesign/pow"
)

func Example() {
	puzzle := pow.Puzzle{
		Challenge:  "EoI8yTsHQvEUsyaAHydHIjYhx8tIlHh26aHmIaKqZlQ",
		PublicKey:  "A6EHv_POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg",
		Difficulty: 16,
	}
	nonce, err := puzzle.Solve(context.Background(), func(hashes uint64) {
		log.Printf("still solving after %d hashes", hashes)
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(puzzle.Verify(nonce))
	// Output: true
}
