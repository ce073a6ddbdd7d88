package codersim

import (
	"math"
	"net/http"
	"strconv"
	"time"
)

const rateWindow = time.Minute

// limiter is the sliding window of go-chi/httprate, which Coder uses and which cannot follow an injected clock.
type limiter struct {
	limit             int
	windowStart       time.Time
	current, previous map[bucket]int
}

// bucket is what Coder counts by: the user (or the IP address, without a valid token) and the path.
type bucket struct{ caller, path string }

// allow counts the request unless it is over the limit, and sets the rate-limit headers.
func (l *limiter) allow(b bucket, now time.Time, header http.Header) bool {
	l.slide(now)
	overlap := float64(rateWindow - now.Sub(l.windowStart))
	used := int(math.Round(float64(l.previous[b])*overlap/float64(rateWindow) + float64(l.current[b])))
	allowed := used < l.limit
	if allowed {
		l.current[b]++
		used++
	} else {
		header.Set("Retry-After", "60")
	}
	header.Set("X-Ratelimit-Limit", strconv.Itoa(l.limit))
	header.Set("X-Ratelimit-Remaining", strconv.Itoa(l.limit-used))
	header.Set("X-Ratelimit-Reset", strconv.FormatInt(l.windowStart.Add(rateWindow).Unix(), 10))
	return allowed
}

// slide moves to the window that holds now. Windows are counted from the server's start.
func (l *limiter) slide(now time.Time) {
	elapsed := now.Sub(l.windowStart)
	step := elapsed - (elapsed%rateWindow+rateWindow)%rateWindow
	switch {
	case step == rateWindow:
		l.previous, l.current = l.current, map[bucket]int{}
	case step != 0 || l.current == nil:
		l.previous, l.current = nil, map[bucket]int{}
	}
	l.windowStart = l.windowStart.Add(step)
}
