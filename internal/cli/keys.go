package cli

import (
	"cmp"
	"slices"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/lifecycle"
)

type keyIdentity = v1alpha1.CoderAIGatewayKeyIdentity

// keyList is some of an object's keys, oldest first.
type keyList []keyIdentity

func (l keyList) String() string {
	names := make([]string, len(l))
	for i, key := range l {
		names[i] = key.Name
	}
	return listOrNone(names)
}

func (l keyList) has(key keyIdentity) bool { return slices.Contains(l, key) }

func (l keyList) split(matches func(keyIdentity) bool) (matching, rest keyList) {
	for _, key := range l {
		if matches(key) {
			matching = append(matching, key)
		} else {
			rest = append(rest, key)
		}
	}
	return matching, rest
}

// condemnedKeys returns the keys that a revocation, or the object's deletion, is still to delete.
func condemnedKeys(object *keyObject) keyList {
	return slices.SortedFunc(slices.Values(lifecycle.CondemnedKeys(object)), func(a, b keyIdentity) int {
		return cmp.Compare(a.Serial, b.Serial)
	})
}

func revokesCurrentKey(key *keyObject) bool {
	return key.Status.CurrentKey != nil && key.Status.CurrentKey.Serial < lifecycle.RevokedBelow(key)
}

// holdsKeyFrom reports whether the Secret holds a live key with at least the given serial.
func holdsKeyFrom(key *keyObject, serial int64) bool {
	current := key.Status.CurrentKey
	return current != nil && !current.Gone && current.Serial >= serial
}

func isKillSwitchOn(key *keyObject) bool { return key.Status.KillSwitchGeneration != 0 }

// hasSafetyStop reports whether the operator issues no key until a person changes the spec.
func hasSafetyStop(status v1alpha1.CoderAIGatewayKeyStatus) bool {
	return status.KillSwitchGeneration != 0 || len(stopsEndedByAnyChange(status)) > 0
}

// deleteInCoder returns the command with which a person deletes a key.
func deleteInCoder(name string) string {
	return "`coder ai-gateway keys delete " + shellWord(name) + "`"
}
