package schedule

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	// The image has no time zone files.
	_ "time/tzdata"

	"github.com/robfig/cron/v3"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/redact"
)

// window is a parsed rotation window.
type window struct {
	schedule cron.Schedule
	zone     *time.Location
	duration time.Duration
}

// CheckWindow says what is wrong with a rotation window, starting with the name of the field at fault.
func CheckWindow(spec *v1alpha1.CoderAIGatewayKeyRotationWindow) error {
	_, err := parseWindow(spec)
	return err
}

// parseWindow returns nil for no window.
func parseWindow(spec *v1alpha1.CoderAIGatewayKeyRotationWindow) (*window, error) {
	if spec == nil {
		return nil, nil
	}
	// "Local" would mean wherever the operator happens to run.
	zoneName := strings.TrimSpace(spec.TimeZone)
	zone, err := time.LoadLocation(zoneName)
	if err != nil || zoneName == "Local" {
		return nil, fmt.Errorf("timeZone %q is not an IANA name such as Europe/Berlin", spec.TimeZone)
	}

	// The parser knows two forms that make no window: "@every" has no fixed openings, and "TZ=" contradicts timeZone.
	line := strings.TrimSpace(spec.Schedule)
	if strings.HasPrefix(line, "@every") || strings.Contains(line, "TZ=") {
		return nil, fmt.Errorf("schedule %q must be five cron fields, with the time zone in timeZone", spec.Schedule)
	}
	schedule, err := cron.ParseStandard(line)
	if err != nil {
		return nil, fmt.Errorf("schedule %q is not a cron line: %s", spec.Schedule, redact.Text(err.Error()))
	}
	if schedule.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, fmt.Errorf("schedule %q never opens", spec.Schedule)
	}
	return &window{schedule, zone, cmp.Or(time.Duration(spec.DurationSeconds)*time.Second, time.Hour)}, nil
}

// maxClockChange is the furthest that any zone moves its clocks for the summer.
const maxClockChange = 2 * time.Hour

// opening is the start of the window that is open at t, or else of the next. The schedule runs on wall-clock
// readings, because in a zone the library can miss a whole day on which the clocks change.
func (w *window) opening(t time.Time) time.Time {
	closed := t.Add(-w.duration)
	reading := w.schedule.Next(wallClock(closed.In(w.zone)).Add(-maxClockChange))
	for !reading.IsZero() && !w.moment(reading).After(closed) {
		reading = w.schedule.Next(reading)
	}
	return w.moment(reading)
}

// moment is when the zone's clocks show a reading. One that they skip comes as much later as they jump.
func (w *window) moment(reading time.Time) time.Time {
	t := time.Date(reading.Year(), reading.Month(), reading.Day(), reading.Hour(), reading.Minute(), 0, 0, w.zone)
	return t.Add(max(reading.Sub(wallClock(t)), 0))
}

// wallClock is what a clock in t's zone shows, as a time in UTC.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}
