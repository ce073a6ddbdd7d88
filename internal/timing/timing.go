// Package timing is the arithmetic of waits. A zero time means never.
package timing

import "time"

// Recheck is how often things that no watch covers are read again, so that a change takes effect within 30 s.
const Recheck = 25 * time.Second

// Earliest returns the earliest of the times that are not zero.
func Earliest(times ...time.Time) time.Time {
	var earliest time.Time
	for _, t := range times {
		if !t.IsZero() && (earliest.IsZero() || t.Before(earliest)) {
			earliest = t
		}
	}
	return earliest
}

// Latest returns the later of two times.
func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Backoff is the wait after a number of failures in a row: 1 s after the first, then doubling up to limit.
func Backoff(failures int, limit time.Duration) time.Duration {
	return min(time.Second<<min(max(failures, 1)-1, 20), limit)
}
