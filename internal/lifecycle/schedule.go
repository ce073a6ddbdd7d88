package lifecycle

import (
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/timing"
)

// rotationIsDue also keeps nextRotationTime.
func (d *decision) rotationIsDue() bool {
	d.status.NextRotationTime = nil
	window, err := parseWindow(d.spec.Rotation.Window)
	if err != nil {
		d.report(v1alpha1.ReasonInvalidWindow, "No scheduled rotation can start, because rotation.window.%s. Correct or remove the window.", err)
		return false
	}
	if d.status.CurrentKey == nil || d.status.CurrentKey.Revoked || d.spec.Rotation.Interval() == 0 {
		return false
	}
	next := d.status.CurrentKey.IssuedAt.Add(d.spec.Rotation.Interval())
	if window != nil {
		next = d.deferTo(window, next)
	}
	d.status.NextRotationTime = new(stamp(next))
	return d.reached(next)
}

// deferTo returns when a rotation may start in a window.
func (d *decision) deferTo(window *window, due time.Time) time.Time {
	opening := window.opening(timing.Latest(due, d.Now))
	next := timing.Latest(due, opening)
	if d.Now.Before(next) {
		return next
	}
	// If something holds the rotation up, its time moves on when the window closes, and not with each overlapping opening.
	d.reached(opening.Add(window.duration))
	if shown := d.Object.Status.NextRotationTime; shown != nil && !shown.Time.Before(due) {
		return timing.Earliest(next, shown.Time)
	}
	return next
}
