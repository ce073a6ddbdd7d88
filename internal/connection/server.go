package connection

import (
	"sync/atomic"
	"time"

	"coder-key-operator/internal/coder"
)

// server is what the connections to one URL share. Each namespace may have its own, so they may be many.
type server struct {
	identified atomic.Pointer[identification]

	// holders counts the parties that hold a turn in each lane.
	holders [Lanes]atomic.Int32
}

// identification is Coder's answer when it was last asked who it is.
type identification struct {
	info coder.BuildInfo
	at   time.Time
}

// lastSaid reports whether Coder gave this answer within the last poll. Asking takes no token, so the rate limit
// counts it by address, and a few hundred control planes that each asked would exceed it.
func (s *server) lastSaid(info coder.BuildInfo, now time.Time) bool {
	last := s.identified.Load()
	return last != nil && last.info == info && now.Sub(last.at) < PollInterval
}
