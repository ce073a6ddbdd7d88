// Package schedule says when an object's next scheduled rotation starts. It is pure.
package schedule

import (
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/timing"
)

// Rotation is the next scheduled rotation. Its zero value means that there is none.
type Rotation struct {
	// Start is when it may start.
	Start time.Time
	// Until is when this answer ends: at Start, or when the window that is open closes. Zero means never.
	Until time.Time
}

// IsDue reports whether the rotation may start.
func (r Rotation) IsDue(now time.Time) bool { return !r.Start.IsZero() && !now.Before(r.Start) }

// Next returns the rotation of the current key, or what is wrong with the window.
func Next(spec v1alpha1.CoderAIGatewayKeyRotationSpec, status *v1alpha1.CoderAIGatewayKeyStatus, now time.Time,
) (Rotation, error) {
	window, err := parseWindow(spec.Window)
	if err != nil || status.CurrentKey == nil || status.CurrentKey.Revoked || spec.Interval() == 0 {
		return Rotation{}, err
	}
	due := status.CurrentKey.IssuedAt.Add(spec.Interval())
	if window == nil {
		return Rotation{due, due}, nil
	}
	opening := window.opening(timing.Latest(due, now))
	start := timing.Latest(due, opening)
	if now.Before(start) {
		return Rotation{start, start}, nil
	}
	// A rotation that is held up moves on when the window closes, and not with each overlapping opening.
	if shown := status.NextRotationTime; shown != nil && !shown.Time.Before(due) {
		start = timing.Earliest(start, shown.Time)
	}
	return Rotation{start, opening.Add(window.duration)}, nil
}
