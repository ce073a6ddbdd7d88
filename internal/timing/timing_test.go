package timing

import (
	"math"
	"testing"
	"time"
)

func TestAZeroTimeIsNeverTheEarliest(t *testing.T) {
	var never time.Time
	soon, late := time.Unix(1, 0), time.Unix(2, 0)
	if got := Earliest(never, late, soon, never); !got.Equal(soon) {
		t.Errorf("got %s, want %s", got, soon)
	}
	if got := Earliest(never); !got.IsZero() {
		t.Errorf("got %s, want never", got)
	}
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	for failures, want := range map[int]time.Duration{0: 1, 1: 1, 2: 2, 6: 32, 7: 60, 64: 60, math.MaxInt: 60} {
		if got := Backoff(failures, time.Minute); got != want*time.Second {
			t.Errorf("after %d failures: got %s, want %s", failures, got, want*time.Second)
		}
	}
}
