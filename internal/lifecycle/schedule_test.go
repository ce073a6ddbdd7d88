package lifecycle

import (
	"slices"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
)

func TestARotationThatIsHeldUpMovesOnOnceForEachWindow(t *testing.T) {
	// It is due on a Thursday at midnight. The window is open on Thursdays from 09:00 to 10:59.
	w := steady(30 * day)
	w.spec.Suspend, w.spec.Rotation.Window = true, &v1alpha1.CoderAIGatewayKeyRotationWindow{Schedule: "* 9 * * THU"}
	var changes []time.Duration
	for w.Now.Before(start.Add(31 * day)) {
		plan := w.decide(t)
		if !plan.Status.NextRotationTime.Equal(w.status.NextRotationTime) {
			changes = append(changes, w.Now.Sub(start.Time), plan.Status.NextRotationTime.Sub(start.Time))
		}
		if plan.Wake.IsZero() {
			t.Fatalf("no alarm at %s", w.Now)
		}
		*w.status, w.Now = plan.Status, plan.Wake
	}
	want := []time.Duration{30 * day, 30*day + 9*time.Hour, 30*day + 11*time.Hour - time.Minute, 37*day + 9*time.Hour}
	if !slices.Equal(changes, want) {
		t.Errorf("when nextRotationTime changed, and to what: got %v, want %v", changes, want)
	}
}
