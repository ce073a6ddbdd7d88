package connection

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/redact"
)

// maxUntracked bounds the untracked keys that a list keeps, and a status shows.
const maxUntracked = 100

// Untracked returns the oldest keys that belong to no key object of this process, and the number of all such keys.
// Whatever Coder listed, they are fit for a status, and they do not change while a key stays in use.
func (v View) Untracked() ([]v1alpha1.CoderUntrackedKey, int32) {
	if v.List == nil {
		return nil, 0
	}
	var keys []v1alpha1.CoderUntrackedKey
	for _, e := range v.List.untracked {
		described := v.List.describe(e)
		key := v1alpha1.CoderUntrackedKey{
			ID: e.ID, Name: v.Client.Endpoint().Redact(redact.Text(e.Name, e.Prefix)),
			CreatedAt: metav1.NewTime(e.CreatedAt.Truncate(time.Second)),
			EverUsed:  described.EverUsed, Use: described.Use(),
		}
		if key.Use == v1alpha1.UseUnused {
			key.LastUsedAt = new(metav1.NewTime(e.LastHeartbeat.Truncate(time.Second)))
		}
		keys = append(keys, key)
	}
	// Coder's order has no tie-break.
	slices.SortFunc(keys, func(a, b v1alpha1.CoderUntrackedKey) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt.Time), cmp.Compare(a.Name, b.Name))
	})
	return keys, v.List.untrackedCount
}

func (l *KeyList) sameUntracked(other *KeyList) bool {
	return l.untrackedCount == other.untrackedCount && l.sameEntries(other, l.untracked, other.untracked)
}
