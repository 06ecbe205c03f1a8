package pow

import (
	"crypto/sha256"
	"encoding"
	"encoding/binary"
	"fmt"
	"hash"
)

const (
	// batchSize keeps a kernel call, which the scheduler cannot interrupt, to
	// a fraction of a millisecond.
	batchSize = 4096

	// A nonce is a stem, the batch's number, and then a tail, the nonce's
	// index in the batch. The shortest stem has room for 2⁶⁰ nonces.
	minStemLen = 12
	tailLen    = 4

	// vectorTailAt is the offset of the last whole word of a block that leaves
	// room for the padding. The later the tail enters the hash, the more of
	// the work is the same for a whole batch, so nonces stretch to put it here.
	vectorTailAt = 48
)

// A batch is a run of nonces that differ only in their tail. The tail lies in
// the last SHA-256 block, so trying a nonce costs one block at most, however
// long the challenge is.
type batch struct {
	prefix  string // the challenge and the public key
	stemLen int
	tailAt  int               // the tail's offset in block
	tails   [batchSize]uint32 // each tail's text, as a big-endian word

	// Set by seek.
	stem     string
	midstate []byte                 // digest, marshaled before the last block
	block    [sha256.BlockSize]byte // the last block, padded, with any tail

	// Set by a kernel: the first 32 bits of each nonce's digest.
	heads [batchSize]uint32

	digest resumableHash
}

// A resumableHash is what [sha256.New] is documented to return.
type resumableHash interface {
	hash.Hash
	encoding.BinaryAppender
	encoding.BinaryUnmarshaler
}

func newBatch(prefix string) *batch {
	const maxStemLen = maxNonceLen - tailLen
	stemLen := vectorTailAt - len(prefix)%sha256.BlockSize
	if stemLen < minStemLen || stemLen > maxStemLen {
		// The longest stem then ends either before vectorTailAt or early in
		// the next block, so the tail and the padding still share a block.
		stemLen = maxStemLen
	}
	b := &batch{
		prefix:  prefix,
		stemLen: stemLen,
		tailAt:  (len(prefix) + stemLen) % sha256.BlockSize,
		digest:  sha256.New().(resumableHash),
	}
	const hex = "0123456789abcdef"
	for i := range b.tails {
		b.tails[i] = binary.BigEndian.Uint32([]byte{'0', hex[i>>8], hex[i>>4&15], hex[i&15]})
	}
	return b
}

// seek makes b the nth batch of its prefix.
func (b *batch) seek(n uint64) {
	b.stem = fmt.Sprintf("%0*x", b.stemLen, n)
	text := []byte(b.prefix + b.stem)
	last := len(text) - b.tailAt

	b.digest.Reset()
	b.digest.Write(text[:last])
	b.midstate = b.marshal(b.midstate)

	// The padding is a one bit, zeros, and the length in bits (FIPS 180-4, 5.1.1).
	copy(b.block[:], text[last:])
	b.block[b.tailAt+tailLen] = 0x80
	binary.BigEndian.PutUint64(b.block[sha256.BlockSize-8:], 8*uint64(len(text)+tailLen))
}

// nextHead returns the first index from i on whose head is at most limit, or
// batchSize. It is a loop of its own because one that also makes calls spills
// its registers, which costs almost a tenth of a vector kernel's speed.
func (b *batch) nextHead(i int, limit uint32) int {
	for i < batchSize && b.heads[i] > limit {
		i++
	}
	return i
}

// nonce returns the nonce whose digest starts with b.heads[i].
func (b *batch) nonce(i int) string {
	return fmt.Sprintf("%s%0*x", b.stem, tailLen, i)
}

// marshal returns the state of b.digest, in buf if it fits.
func (b *batch) marshal(buf []byte) []byte {
	buf, err := b.digest.AppendBinary(buf[:0])
	if err != nil {
		panic("pow: crypto/sha256 cannot save its state: " + err.Error())
	}
	return buf
}

// stateWord returns one of the eight words of a marshaled SHA-256 state. They
// follow a four-byte tag, in a format that package hash promises to go on
// reading.
func stateWord(state []byte, i int) uint32 {
	return binary.BigEndian.Uint32(state[4+4*i:])
}
