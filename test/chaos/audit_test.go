//go:build chaos

package chaos

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/internal/record"
	"coder-key-operator/test/harness"
)

// An audit compares the cluster with Coder.
type audit struct {
	// keys counts the keys in Coder by what accounts for them.
	keys  map[string]int
	amiss []string
}

func (l *ledger) audit() audit {
	a := audit{keys: map[string]int{}}
	roles := map[string]string{}
	for i := range *objects {
		key := &v1alpha1.CoderAIGatewayKey{ObjectMeta: l.env.Meta(objectName(i))}
		if l.env.Gone(key) || !l.isSettled(key) {
			a.amiss = append(a.amiss, fmt.Sprintf("%s has not settled: %+v", key.Name, key.Status))
		}
		if current := key.Status.CurrentKey; current != nil {
			roles[current.Name] = "current"
		}
		for _, retiring := range key.Status.RetiringKeys {
			roles[retiring.Name] = "retiring"
		}
	}
	records := l.env.Records()

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range l.env.Coder.KeyNames() {
		switch owner, ordered := l.ownerOf(name); {
		case owner == nil:
			a.keys["not the operator's"]++
		case slices.ContainsFunc(records, func(r record.Record) bool { return r.Covers(name) }):
			a.keys["covered by a cleanup record"]++
		case ordered:
			a.amiss = append(a.amiss, fmt.Sprintf("key %s of %s was revoked, and is still in Coder", name, owner.name))
		case roles[name] == "":
			a.amiss = append(a.amiss, fmt.Sprintf("key %s of %s is unaccounted for", name, owner.name))
		default:
			a.keys[roles[name]]++
		}
	}
	if tokens := l.env.Coder.MintedTokenNames(); len(tokens) != 1 {
		a.amiss = append(a.amiss, fmt.Sprintf("Coder has the minted tokens %v, and should have one", tokens))
	}
	return a
}

// isSettled reports whether an object's Secret holds its live current key, and all that people asked for is done.
// A rotation may wait while too many keys retire, which outlasts the run.
func (l *ledger) isSettled(key *v1alpha1.CoderAIGatewayKey) bool {
	status, ready := key.Status, harness.Ready(key.Status.Conditions)
	return key.DeletionTimestamp == nil && status.ObservedGeneration == key.Generation &&
		ready.Status == metav1.ConditionTrue && status.PendingKey == nil &&
		status.CurrentKey != nil && l.env.KeyInSecret(key.Name) == status.CurrentKey.Name &&
		(status.LastHandledTrigger == key.Spec.Rotation.Trigger || len(status.RetiringKeys) >= lifecycle.MaxRetiring)
}
