package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"coder-key-operator/api/v1alpha1"
)

const revokeField = "spec.rotation.revokeBelowSerial"

func (s *session) revokeCommand() *cobra.Command {
	var keepCurrent bool
	cmd := &cobra.Command{
		Use:   "revoke NAME",
		Short: "Delete an object's keys in Coder now, because one was stolen",
		Long: `Delete every key of an object in Coder now, with no grace period, also while it is suspended.
The operator tries to put a new key in the Secret first, and deletes the old ones either way.
Gateways that have not restarted within about a minute exit.`,
		Example: s.examples("revoke ai-gateway-key -n coder", "revoke ai-gateway-key -n coder --keep-current --yes"),
	}
	cmd.Flags().BoolVar(&keepCurrent, "keep-current", false, "Revoke only the keys that are older than the one in the Secret")
	return s.changeCommand(cmd, func(ctx context.Context, name string) error { return s.revoke(ctx, name, keepCurrent) })
}

func (s *session) revoke(ctx context.Context, name string, keepCurrent bool) error {
	var below int64
	key, err := s.change(ctx, name, revokeField, func(key *v1alpha1.CoderAIGatewayKey) ([]string, error) {
		if below = revocationSerial(key, keepCurrent); below == 0 {
			return nil, fmt.Errorf("%s has issued no such key, so nothing was revoked; %s lists the keys that no object tracks",
				name, s.suggest("audit"))
		}
		key.Spec.Rotation.RevokeBelowSerial = below
		doomed := liveKeysBelow(key.Status, below)
		return []string{fmt.Sprintf("This deletes %s of %s/%s in Coder now, with no grace period: %s. Gateways still on a deleted key exit.",
			count(len(doomed), "key"), key.Namespace, name, namesOf(doomed))}, nil
	})
	if err != nil {
		return err
	}
	err = s.awaitRevocation(ctx, key, below)
	s.reportExposure(key)
	return err
}

func (s *session) awaitRevocation(ctx context.Context, before *v1alpha1.CoderAIGatewayKey, below int64) error {
	doomed, key := liveKeysBelow(before.Status, below), before
	// The operator cannot reach a Coder that the object has left. Those keys leave status for a cleanup record.
	isHere := func(k v1alpha1.CoderAIGatewayKeyIdentity) bool { return k.DeploymentID == key.Status.DeploymentID }
	isElsewhere := func(k v1alpha1.CoderAIGatewayKeyIdentity) bool { return !isHere(k) }

	err := newKeyGoal("Coder to delete the keys", func(latest *v1alpha1.CoderAIGatewayKey) (bool, error) {
		key = latest
		return isRevoked(key, below)
	}, func(ctx context.Context, key *v1alpha1.CoderAIGatewayKey) {
		s.printf("Revoked in Coder: %s.", namesOf(slices.DeleteFunc(slices.Clone(doomed), isElsewhere)))
		if holdsKeyFrom(key, before.Status.NextSerial) {
			s.reportNewKey(ctx, key)
		}
	}).await(ctx, s, before)

	const byHand = "delete them with `coder ai-gateway keys delete NAME`"
	switch left, stranded := liveKeysBelow(key.Status, below), slices.DeleteFunc(doomed, isHere); {
	case err != nil && len(left) > 0:
		s.warnf("not known to be revoked yet: %s. To be sure, %s.", namesOf(left), byHand)
	case err != nil || !s.wait:
	case len(stranded) > 0:
		return failf(exitAttention, "still valid in the former Coder deployment: %s; log in there, and %s", namesOf(stranded), byHand)
	case !holdsKeyFrom(key, below):
		return failf(exitAttention, "the keys are revoked, but the gateways have no key (%s)", keyState(key))
	}
	return err
}

// revocationSerial returns the revokeBelowSerial that covers every key requested so far. It is never lower than before.
func revocationSerial(key *v1alpha1.CoderAIGatewayKey, keepCurrent bool) int64 {
	below := key.Status.NextSerial
	if current := key.Status.CurrentKey; keepCurrent && current != nil {
		below = current.Serial
	}
	return max(below, key.Spec.Rotation.RevokeBelowSerial, key.Status.RevokedBelowSerial)
}

// liveKeysBelow returns the keys below the serial that may still be valid, oldest first.
func liveKeysBelow(status v1alpha1.CoderAIGatewayKeyStatus, below int64) []v1alpha1.CoderAIGatewayKeyIdentity {
	var keys []v1alpha1.CoderAIGatewayKeyIdentity
	for _, retiring := range status.RetiringKeys {
		keys = append(keys, retiring.CoderAIGatewayKeyIdentity)
	}
	if current := status.CurrentKey; current != nil && !current.Revoked {
		keys = append(keys, current.CoderAIGatewayKeyIdentity)
	}
	if pending := status.PendingKey; pending != nil {
		keys = append(keys, v1alpha1.CoderAIGatewayKeyIdentity{Serial: pending.Serial, Name: pending.Name, DeploymentID: status.DeploymentID})
	}
	return slices.DeleteFunc(keys, func(key v1alpha1.CoderAIGatewayKeyIdentity) bool { return key.Serial >= below })
}

func namesOf(keys []v1alpha1.CoderAIGatewayKeyIdentity) string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.Name
	}
	return listOrNone(names)
}

// isRevoked reports whether the keys are gone, and their replacement has either arrived or failed.
// A stall does not end this wait, because it stops creates and never a revocation.
func isRevoked(key *v1alpha1.CoderAIGatewayKey, below int64) (bool, error) {
	state := keyState(key)
	switch {
	case key.Status.RevokedBelowSerial < below && key.Spec.Rotation.RevokeBelowSerial < below:
		return false, undone(revokeField)
	case !state.observed, key.Status.RevokedBelowSerial < below, state.Reason == v1alpha1.ReasonDeletingKeys:
		return false, nil
	case len(liveKeysBelow(key.Status, below)) > 0:
		if state.Reason == v1alpha1.ReasonLicenseRequired {
			return false, state.stall() // Without a licence, Coder refuses deletes too.
		}
		return false, nil
	case holdsKeyFrom(key, below):
		return consumersAreHandled(key), nil
	default:
		return state.Reason != v1alpha1.ReasonIssuingKey, nil
	}
}

func (s *session) reportExposure(key *v1alpha1.CoderAIGatewayKey) {
	if old := key.Status.HandedOverKey; old != nil && old.Name != "" {
		s.warnf("the key from before the adoption is not the operator's to revoke. If it still exists: %s", deleteInCoder(old.Name))
	}
	s.printf("")
	s.printf("What else a stolen key exposed:")
	s.printf("  - The credentials of every AI provider configured in Coder. Revoking the key does not end them:")
	s.printf("    replace each at its provider and in Coder, and check the provider's usage logs.")
	s.printf("  - A connection that is already open keeps working for up to 60 s. Replace the credentials after that.")
	s.printf("  - Whoever read the key from namespace %s may have read the Coder Owner's token there, in Secret", key.Namespace)
	s.printf("    %s. If so, suspend that Coder user, run %s", key.Spec.ControlPlaneRef.Name+v1alpha1.TokenSecretSuffix, s.suggestConnect(key.Spec.ControlPlaneRef.Name))
	s.printf("    with another Owner's token, and look for keys that they made with %s.", s.suggest("audit"))
}

// deleteInCoder returns the command with which a person deletes a key.
func deleteInCoder(name string) string {
	return "`coder ai-gateway keys delete " + shellWord(name) + "`"
}

func listOrNone(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}
