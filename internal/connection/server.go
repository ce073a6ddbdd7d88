package connection

import (
	"sync"
	"sync/atomic"
	"time"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/lifecycle"
)

// server is what the connections to one URL share. Every namespace has its own control plane, so they may be many.
type server struct {
	// identified is the latest list for which Coder was asked who it is.
	identified atomic.Pointer[KeyList]

	mu       sync.Mutex
	inFlight [lifecycle.Lanes]int
	waiting  [lifecycle.Lanes]line
}

// lastSaid reports whether Coder gave this answer within the last poll. Asking takes no token, so the rate limit
// counts it by address, and a few hundred control planes that each asked would exceed it.
func (s *server) lastSaid(info coder.BuildInfo, now time.Time) bool {
	list := s.identified.Load()
	return list != nil && list.BuildInfo == info && now.Sub(list.Begun) < PollInterval
}
