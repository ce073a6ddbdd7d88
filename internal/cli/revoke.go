package cli

import (
	"context"
	"fmt"
	"slices"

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
If the object has no key to delete, nothing is changed, and the exit code is 1.
Gateways that have not restarted within about a minute exit.`,
		Example: s.examples("revoke ai-gateway-key -n coder", "revoke ai-gateway-key -n coder --keep-current --yes"),
	}
	cmd.Flags().BoolVar(&keepCurrent, "keep-current", false, "Revoke only the keys that are older than the one in the Secret")
	return s.changeCommand(cmd, func(ctx context.Context, name string) error { return s.revoke(ctx, name, keepCurrent) })
}

func (s *session) revoke(ctx context.Context, name string, keepCurrent bool) error {
	key, err := s.change(ctx, name, revokeField, func(key *v1alpha1.CoderAIGatewayKey) ([]string, error) {
		below := revocationSerial(key, keepCurrent)
		switch {
		case len(liveKeysBelow(key, below)) > 0:
			key.Spec.Rotation.RevokeBelowSerial = below
			return revocationConsequences(key), nil
		case s.wait && revokesCurrentKey(key):
			return nil, nil // An earlier revocation has deleted its keys, and still waits for the new one.
		default:
			s.warnOfOthersKeys(key)
			return nil, fmt.Errorf("%s has no such key left, so nothing was revoked; %s lists the keys that no object tracks, "+
				"and those that wait in cleanup records", name, s.suggest("audit"))
		}
	})
	if err != nil {
		return err
	}
	err = s.awaitRevocation(ctx, key)
	s.warnOfOthersKeys(key)
	s.reportExposure(key)
	return err
}

// revocationSerial returns the revokeBelowSerial that covers every key requested so far. It is never lower than before.
func revocationSerial(key *v1alpha1.CoderAIGatewayKey, keepCurrent bool) int64 {
	below := key.Status.NextSerial
	if current := key.Status.CurrentKey; keepCurrent && current != nil {
		below = current.Serial
	}
	return max(below, revokedBelow(key))
}

func revokesCurrentKey(key *v1alpha1.CoderAIGatewayKey) bool {
	return key.Status.CurrentKey != nil && key.Status.CurrentKey.Serial < revokedBelow(key)
}

// revocationConsequences describes what the object's revokeBelowSerial is going to do.
func revocationConsequences(key *v1alpha1.CoderAIGatewayKey) (consequences []string) {
	stranded, reachable := doomedKeys(key).splitByReach(key.Status)
	if len(reachable) > 0 {
		consequences = append(consequences, fmt.Sprintf(
			"This deletes %s of %s/%s in Coder now, with no grace period: %s. Gateways still on a deleted key exit.",
			count(len(reachable), "key"), key.Namespace, key.Name, reachable))
	}
	if len(stranded) > 0 {
		consequences = append(consequences, fmt.Sprintf(
			"This cannot delete what is in the former Coder deployment, and leaves it to a cleanup record: %s.", stranded))
	}
	if revokesCurrentKey(key) || (key.Status.CurrentKey == nil && !key.Spec.Suspend) {
		consequences = append(consequences, fmt.Sprintf(
			"The operator will put a new key in Secret %s, even under suspend, or if someone has deleted the old one in Coder.", key.Spec.SecretName))
	}
	return consequences
}

func (s *session) awaitRevocation(ctx context.Context, before *v1alpha1.CoderAIGatewayKey) error {
	below, doomed, key := revokedBelow(before), doomedKeys(before), before
	stranded, _ := doomed.splitByReach(before.Status)

	err := newKeyGoal("Coder to delete the keys", func(latest *v1alpha1.CoderAIGatewayKey) (bool, error) {
		key = latest
		return isRevoked(key, below)
	}, func(ctx context.Context, key *v1alpha1.CoderAIGatewayKey) {
		var deleted keyList
		stranded, deleted = doomed.split(func(k v1alpha1.CoderAIGatewayKeyIdentity) bool { return isStranded(k, before.Status, key.Status) })
		if len(deleted) > 0 {
			s.printf("Revoked in Coder: %s.", deleted)
		}
		if holdsKeyFrom(key, before.Status.NextSerial) {
			s.reportNewKey(ctx, key)
		}
	}).await(ctx, s, before)

	byHand := "delete them with " + deleteInCoder("NAME")
	switch left := liveKeysBelow(key, below); {
	case err != nil:
		// A key that went to a cleanup record has left status, and is valid all the same.
		if left = append(slices.DeleteFunc(stranded, left.has), left...); len(left) > 0 {
			s.warnf("not known to be revoked yet: %s. To be sure, %s.", left, byHand)
		}
	case len(stranded) > 0:
		return failf(exitAttention, "still valid in the former Coder deployment: %s; log in there, and %s", stranded, byHand)
	case !s.wait, holdsKeyFrom(key, below):
	case keyState(key).Reason == v1alpha1.ReasonSecretNotOwned:
		return failf(exitAttention, "the object's keys are revoked, but the Secret got no new one (%s)", keyState(key))
	default:
		return failf(exitAttention, "the keys are revoked, but the gateways have no key (%s)", keyState(key))
	}
	return err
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
	case len(liveKeysBelow(key, below)) > 0:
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

// warnOfOthersKeys names what the gateways may hold, or have held, that no revocation of this object covers.
func (s *session) warnOfOthersKeys(key *v1alpha1.CoderAIGatewayKey) {
	if keyState(key).Reason == v1alpha1.ReasonSecretNotOwned {
		s.warnf("Secret %s is not this object's, and neither is a restored or hand-made key in it. That key stays valid until you delete it in Coder: %s",
			key.Spec.SecretName, deleteInCoder("NAME"))
	}
	if advice := handedOverAdvice(key); advice != "" {
		s.warnf("%s", advice)
	}
}

func (s *session) reportExposure(key *v1alpha1.CoderAIGatewayKey) {
	s.printf("")
	s.printf("What else a stolen key exposed:")
	s.printf("  - The credentials of every AI provider configured in Coder. Revoking the key does not end them:")
	s.printf("    replace each at its provider and in Coder, and check the provider's usage logs.")
	s.printf("  - A connection that is already open keeps working for up to 60 s. Replace the credentials after that.")
	s.printf("  - Whoever read the key from namespace %s may have read the Coder Owner's token there, in Secret", key.Namespace)
	s.printf("    %s. If so, suspend that Coder user, run %s", key.Spec.ControlPlaneRef.Name+v1alpha1.TokenSecretSuffix, s.suggestConnect(key.Spec.ControlPlaneRef.Name))
	s.printf("    with another Owner's token, and look for keys that they made with %s.", s.suggest("audit"))
}
