package cli

import (
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
)

func TestHistoryKeepsTheKeysThatWereValidSinceAndAdmitsAGap(t *testing.T) {
	const day = 24 * time.Hour
	lives := []v1alpha1.CoderAIGatewayKeyHistoryEntry{
		{Name: "first", Cause: v1alpha1.CauseFirstKey, IssuedAt: at(-200 * day), EndedAt: at(-100 * day)},
		{Name: "second", Cause: v1alpha1.CauseSchedule, IssuedAt: at(-101 * day), EndedAt: at(-50 * day)},
		{Name: "third", Cause: v1alpha1.CauseTrigger, IssuedAt: at(-51 * day)},
	}
	for _, c := range []struct {
		dropped, days, keys, gaps int
	}{
		{days: 1, keys: 1},
		{days: 90, keys: 2},
		{days: 365, keys: 3},
		{dropped: 1, days: 90, keys: 2},
		{dropped: 2, days: 90, keys: 1, gaps: 1},
		{dropped: 3, days: 1, gaps: 1},
	} {
		s, _ := sessionAtNoon()
		key, h := rotatedKey(v1alpha1.ReasonReady), keyHistory{Since: at(-time.Duration(c.days) * day)}
		key.Status.History = lives[c.dropped:]
		s.collectHistory(&h, listing[keyObject]{items: []*keyObject{key}}, calmSurroundings().operators)
		if len(h.Keys) != c.keys || len(h.Gaps) != c.gaps {
			t.Errorf("%+v: got %+v", c, h)
		}
	}
}
