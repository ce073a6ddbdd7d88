package gatewaykey

import (
	"time"

	"golang.org/x/time/rate"
)

const (
	// writeBurst is more than any honest work needs between two spec changes.
	writeBurst    = 40
	writeInterval = 5 * time.Second
)

// brake slows a fight with another writer, such as a former leader or a tool that strips our annotations.
// Each write of theirs wakes us, so nothing else would.
type brake struct {
	generation int64
	limiter    *rate.Limiter
}

// allows reports whether the object may be written now. A spec change, such as a revocation, releases the brake.
func (b *brake) allows(generation int64, now time.Time) bool {
	if b.generation != generation {
		*b = brake{generation, rate.NewLimiter(rate.Every(writeInterval), writeBurst)}
	}
	return b.limiter.AllowN(now, 1)
}
