// Package schedule says when an object's next scheduled rotation starts. It is pure.
package schedule

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/timing"
)

// Rotation is the next scheduled rotation.
type Rotation struct {
	// Start is when it may start, or nil if there is none.
	Start *metav1.Time
	// Alarm is when to ask again: at Start, or when the window that is open closes. Zero means never.
	Alarm time.Time
}

// Next returns the rotation of the current key, or what is wrong with the window.
func Next(
	spec v1alpha1.CoderAIGatewayKeyRotationSpec, status *v1alpha1.CoderAIGatewayKeyStatus, now time.Time,
) (Rotation, error) {
	window, err := parseWindow(spec.Window)
	if err != nil || status.CurrentKey == nil || status.CurrentKey.Gone || spec.Interval() == 0 {
		return Rotation{}, err
	}
	due := status.CurrentKey.IssuedAt.Add(spec.Interval())
	start, closes := due, time.Time{}
	if window != nil {
		opening := window.opening(timing.Latest(due, now))
		start, closes = timing.Latest(due, opening), opening.Add(window.duration)
	}
	if now.Before(start) {
		return Rotation{&metav1.Time{Time: start}, start}, nil
	}
	// A rotation that is held up moves on when the window closes, and not with each overlapping opening.
	if shown := status.NextRotationTime; shown != nil && !shown.Time.Before(due) {
		start = timing.Earliest(start, shown.Time)
	}
	return Rotation{&metav1.Time{Time: start}, closes}, nil
}
