package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/lifecycle"
)

const revokeField = "spec.rotation.revokeBelowSerial"

func (s *session) revokeCommand() *cobra.Command {
	var keepCurrent bool
	cmd := &cobra.Command{
		Use:   "revoke NAME",
		Short: "Delete an object's keys in Coder now, because one was stolen",
		Long: `Delete every key of an object in Coder now, with no grace period, also while it
is suspended. The operator tries to put a new key in the Secret first, unless
the kill switch is on, and deletes the old ones either way.
Gateways that have not restarted within about a minute exit.
If the object has no key to delete, nothing is changed, and the exit code is 1.`,
		Example: s.examples("revoke ai-gateway-key -n coder", "revoke --all -n coder --keep-current --yes"),
	}
	cmd.Flags().BoolVar(&keepCurrent, "keep-current", false, "Revoke only the keys older than the one in the Secret")
	s.addRolloutFlag(cmd)
	return s.changeCommand(cmd, func(ctx context.Context, selected listing[keyObject]) error {
		return s.revoke(ctx, selected, keepCurrent)
	})
}

func (s *session) revoke(ctx context.Context, selected listing[keyObject], keepCurrent bool) error {
	stored, err := s.act(ctx, action{"revoke the keys of", "revoked", func(s *session, key *keyObject) (change, error) {
		return s.planRevocation(key, keepCurrent)
	}}, selected)
	if s.wait {
		s.warnOfKeysLeft(stored)
	}
	s.warnOfOthersKeys(selected.items)
	switch {
	case len(stored) > 0:
		s.reportExposure(ctx, stored)
	case err == nil:
		return fmt.Errorf("nothing was revoked; %s", s.whereOtherKeysAre())
	}
	return err
}

// revocation is an order to delete an object's keys.
type revocation struct {
	below int64
	// keys are those that it deletes, and stranded those among them that lie in a former Coder.
	keys, stranded keyList
	// newSerial is the lowest that a replacement can have.
	newSerial int64
}

func (s *session) planRevocation(key *keyObject, keepCurrent bool) (change, error) {
	wanted := key.DeepCopy()
	r := revocation{below: revocationSerial(key, keepCurrent), newSerial: key.Status.NextSerial}
	wanted.Spec.Rotation.RevokeBelowSerial = r.below
	r.keys = keysBelow(wanted, r.below)
	// Any change of the spec accepts a move to another Coder, which leaves every key behind.
	r.stranded, _ = r.keys.split(func(k keyIdentity) bool {
		return key.Status.DeploymentChangedGeneration != 0 || lifecycle.IsInFormerDeployment(&key.Status, k)
	})
	c := change{goal: s.throughRollout(s.revocationGoal(r))}
	switch {
	case len(r.keys) > 0:
		c.consequences = s.revocationConsequences(wanted, r)
		return s.changeSpec(key, wanted, revokeField, c)
	case s.wait && (revokesCurrentKey(key) || lifecycle.IsRevoking(key)):
		// An earlier revocation still waits for the new key, or for Coder.
		r.below = lifecycle.RevokedBelow(key)
		return change{goal: s.throughRollout(s.revocationGoal(r))}, nil
	case s.bulk():
		return c, needless{errors.New("no such key is left")}
	default:
		return c, fmt.Errorf("%s has no such key left, so nothing was revoked; %s", key.Name, s.whereOtherKeysAre())
	}
}

func (s *session) whereOtherKeysAre() string {
	return s.suggest("audit") + " lists the keys that no object tracks, and those that wait in cleanup records"
}

// revocationSerial returns the revokeBelowSerial that covers every key requested so far, whatever the spec holds.
// Invariant (P4): to keep the current key never takes back an order to revoke it.
func revocationSerial(key *keyObject, keepCurrent bool) int64 {
	current := key.Status.CurrentKey
	if keepCurrent && current != nil && !revokesCurrentKey(key) {
		return current.Serial
	}
	below := key.Status.NextSerial
	for _, live := range lifecycle.LiveKeys(&key.Status) {
		below = max(below, live.Serial+1)
	}
	return below
}

// keysBelow returns the condemned keys below a serial, with one that a create in flight may yet make.
func keysBelow(key *keyObject, below int64) keyList {
	keys := condemnedKeys(key)
	if pending := key.Status.PendingKey; pending != nil {
		keys = append(keys, keyIdentity{
			Serial: pending.Serial, Name: pending.Name, DeploymentID: key.Status.DeploymentID,
		})
	}
	return slices.DeleteFunc(keys, func(k keyIdentity) bool { return k.Serial >= below })
}

func (s *session) revocationConsequences(key *keyObject, r revocation) (consequences []string) {
	_, reachable := r.keys.split(r.stranded.has)
	keys, secret := "their keys in Coder now, with no grace period", "the Secret"
	if !s.bulk() {
		keys, secret = fmt.Sprintf("%s of %s/%s in Coder now, with no grace period: %s",
			count(len(reachable), "key"), key.Namespace, key.Name, reachable), "Secret "+key.Spec.SecretName
	}
	if len(reachable) > 0 {
		consequences = append(consequences, "This deletes "+keys+". Gateways still on a deleted key exit.")
	}
	if len(r.stranded) > 0 {
		consequences = append(consequences, fmt.Sprintf("This cannot delete what is in the former Coder deployment, "+
			"and leaves it to a cleanup record: %s.", r.stranded))
	}
	switch {
	case isKillSwitchOn(key):
		return append(consequences, "The kill switch stays on, so no new key is issued. Only rotate lifts it.")
	case revokesCurrentKey(key), key.Status.CurrentKey == nil && !key.Spec.Suspend:
		return append(consequences, "The operator will put a new key in "+secret+", even under suspend.")
	}
	return consequences
}

// revocationGoal first waits for the keys to go, so that this is reported even if no new key follows.
func (s *session) revocationGoal(r revocation) keyGoal {
	gone := newKeyGoal("Coder to delete the keys", r.isCarriedOut, func(_ context.Context, key *keyObject) {
		if _, deleted := r.split(key); len(deleted) > 0 {
			s.printf("Revoked in Coder: %s.", deleted)
		}
	})
	gone.next = new(newKeyGoal("a new key", func(key *keyObject) (bool, error) {
		if stranded, _ := r.split(key); len(stranded) > 0 {
			return false, failf(exitAttention, "still valid in the former Coder deployment: %s; "+
				"log in there, and delete them with %s", stranded, deleteInCoder("NAME"))
		}
		return s.hasReplacement(key, r.below)
	}, func(ctx context.Context, key *keyObject) {
		if holdsKeyFrom(key, r.newSerial) {
			s.reportNewKey(ctx, key)
		}
	}))
	return gone
}

// isCarriedOut reports whether the operator is done with the keys.
// A stall does not end this wait, because it stops creates and never a revocation.
func (r revocation) isCarriedOut(key *keyObject) (bool, error) {
	switch state := keyState(key); {
	case lifecycle.RevokedBelow(key) < r.below:
		return false, undone(revokeField)
	case !state.observed, key.Status.RevokedBelowSerial < r.below:
		return false, nil
	case !lifecycle.IsRevoking(key) && len(keysBelow(key, r.below)) == 0:
		return true, nil
	case state.Reason == v1alpha1.ReasonLicenseRequired:
		return false, state.stall() // Without a licence, Coder refuses deletes too.
	default:
		return false, nil
	}
}

// split goes by the operator's word on each key. A key that went to a cleanup record is valid all the same.
func (r revocation) split(key *keyObject) (stranded, deleted keyList) {
	return r.keys.split(func(k keyIdentity) bool {
		for _, entry := range key.Status.History {
			if entry.Name == k.Name && entry.End != "" {
				return entry.End == v1alpha1.EndLeftToRecord
			}
		}
		return r.stranded.has(k)
	})
}

// hasReplacement returns an error if the gateways are left with no key.
func (s *session) hasReplacement(key *keyObject, below int64) (bool, error) {
	switch state := keyState(key); {
	case holdsKeyFrom(key, below):
		return s.rollHasBegun(key)
	case isKillSwitchOn(key):
		return false, failf(exitAttention, "the keys are revoked, and the kill switch stays on, so the gateways "+
			"have no key; when a new one is safe, run %s", s.suggest("rotate", key.Name))
	case state.Reason == v1alpha1.ReasonIssuingKey, state.Reason == v1alpha1.ReasonQueued:
		return false, nil
	case state.Reason == v1alpha1.ReasonSecretNotOwned:
		return false, failf(exitAttention, "the object's keys are revoked, but the Secret got no new one (%s)", state)
	default:
		return false, failf(exitAttention, "the keys are revoked, but the gateways have no key (%s)", state)
	}
}
