package elastic

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

func TestHowLongWorkKeepsItsPlace(t *testing.T) {
	for name, c := range map[string]struct {
		inCall, othersFinish bool
		want                 time.Duration
	}{
		"it hangs in Coder":           {false, true, Patience},
		"all hangs in the API server": {true, false, standstill},
		"the API server is only slow": {true, true, MaxPatience},
	} {
		synctest.Test(t, func(t *testing.T) {
			limit, start := NewLimit(1), time.Now()
			work, _, _ := limit.Enter(t.Context())
			if c.inCall {
				Call(work)
			}
			if c.othersFinish {
				go wait.UntilWithContext(t.Context(), func(context.Context) { limit.finished.Add(1) }, Patience/3)
			}
			_, leave, _ := limit.Enter(t.Context())
			defer leave()
			if got := time.Since(start); got != c.want {
				t.Errorf("%s: got %s, want %s", name, got, c.want)
			}
		})
	}
}
