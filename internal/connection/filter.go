package connection

import (
	"crypto/sha256"
	"encoding/binary"
)

const (
	// With 2 bytes for each family and 4 hashes, one hit in 400 is false. For the longest list it is one in 50.
	bytesPerFamily = 2
	filterHashes   = 4
	minFilterBytes = 32 << 10
	maxFilterBytes = 256 << 10
)

// filter is a Bloom filter of the families that a list dropped keys of. It proves that a new object has no keys,
// without keeping anyone's. A false hit costs that object one more list.
type filter struct {
	// expected is the length of the list before, because the size must be chosen before this one is read.
	expected int
	// bits is nil until something is dropped.
	bits []byte
}

func (b *filter) add(f family) {
	if b.isEmpty() {
		b.bits = make([]byte, min(max(b.expected*bytesPerFamily, minFilterBytes), maxFilterBytes))
	}
	for _, bit := range b.bitsOf(f) {
		b.bits[bit/8] |= 1 << (bit % 8)
	}
}

func (b *filter) isEmpty() bool { return b.bits == nil }

func (b *filter) mayHave(f family) bool {
	if b.isEmpty() {
		return false
	}
	for _, bit := range b.bitsOf(f) {
		if b.bits[bit/8]&(1<<(bit%8)) == 0 {
			return false
		}
	}
	return true
}

// bitsOf uses no random seed, so that a simulated history can be replayed.
func (b *filter) bitsOf(f family) (bits [filterHashes]int) {
	sum := sha256.Sum256([]byte(string(f.owner) + f.name))
	for i := range bits {
		bits[i] = int(binary.LittleEndian.Uint32(sum[4*i:])>>1) % (8 * len(b.bits))
	}
	return bits
}
