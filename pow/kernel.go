package pow

import "encoding/binary"

//go:generate go run -C gen . -pkg pow -out ../heads_amd64.s -stubs ../heads_amd64.go

// A kernel hashes every nonce of a batch and fills in its heads.
type kernel func(*batch)

// hashPortable is the kernel for any CPU and any batch. The block is already
// padded, so the state after it is the digest, and reading that is cheaper
// than having Sum copy the hash and pad it for every nonce.
func hashPortable(b *batch) {
	var state []byte
	for i, tail := range &b.tails {
		binary.BigEndian.PutUint32(b.block[b.tailAt:], tail)
		if err := b.digest.UnmarshalBinary(b.midstate); err != nil {
			panic("pow: crypto/sha256 cannot restore its state: " + err.Error())
		}
		b.digest.Write(b.block[:])
		state = b.marshal(state)
		b.heads[i] = stateWord(state, 0)
	}
}
