package connection

import (
	"crypto/sha256"
	"encoding/binary"
)

const (
	// filterBytes gives the longest list 8 bits for each family, and so 2% false hits. A shorter list gets 16 to 32.
	filterBytes    = 256 << 10
	bytesPerFamily = 2
	filterHashes   = 4
)

// filter is a Bloom filter of the families that a list dropped keys of. It proves that a new object has no keys,
// without keeping anyone's. A false hit costs that object one more list. A nil filter is empty.
type filter []byte

func (b *filter) add(f family) {
	if *b == nil {
		*b = make(filter, filterBytes)
	}
	for _, bit := range b.bitsOf(f) {
		(*b)[bit/8] |= 1 << (bit % 8)
	}
}

func (b *filter) mayHave(f family) bool {
	if *b == nil {
		return false
	}
	for _, bit := range b.bitsOf(f) {
		if (*b)[bit/8]&(1<<(bit%8)) == 0 {
			return false
		}
	}
	return true
}

// shrunk folds the filter to the size that so many families need. Sizes are powers of two, so no bit is lost.
func (b *filter) shrunk(families int) filter {
	if *b == nil {
		return nil
	}
	size := len(*b)
	for size/2 >= max(families*bytesPerFamily, 1<<10) {
		size /= 2
	}
	folded := make(filter, size)
	for i, bits := range *b {
		folded[i&(size-1)] |= bits
	}
	return folded
}

// bitsOf uses no random seed, so that a simulated history can be replayed.
func (b *filter) bitsOf(f family) (bits [filterHashes]int) {
	sum := sha256.Sum256([]byte(string(f.owner) + f.name))
	for i := range bits {
		bits[i] = int(binary.LittleEndian.Uint32(sum[4*i:])>>1) % (8 * len(*b))
	}
	return bits
}
