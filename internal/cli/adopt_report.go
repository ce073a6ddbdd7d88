package cli

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
)

// oldKeyFate is what has become of the key that a Secret held when it was handed over.
type oldKeyFate int

const (
	// noOldKey means that nothing was handed over, or that it has been deleted since.
	noOldKey oldKeyFate = iota
	// oldKeyDead means that Coder did not know the value.
	oldKeyDead
	oldKeyRetiring
	// oldKeyAnothers means that the operator has declined to retire it, because its object lives.
	oldKeyAnothers
	oldKeyStays
	oldKeyFates
)

func fateOf(key *keyObject) oldKeyFate {
	switch old := key.Status.HandedOverKey; {
	case old == nil || !hasOwnKey(key):
		return noOldKey
	case old.Name == "":
		return oldKeyDead
	case len(inheritedKeys(key)) > 0:
		return oldKeyRetiring
	case old.Use == v1alpha1.UseGone:
		return noOldKey
	case old.Inherited:
		return oldKeyAnothers
	default:
		return oldKeyStays
	}
}

// hasOwnKey reports whether the current key is this object's. A restore may bring along its former self's status.
func hasOwnKey(key *keyObject) bool {
	if key.Status.CurrentKey == nil {
		return false
	}
	_, own := keyname.OwnerOf(key.UID).Serial(key.Status.CurrentKey.Name)
	return own
}

// handoverGoal waits for a key of the object's own in the Secret, and with retireOld until the old one is in the
// operator's hands.
func (s *session) handoverGoal(before *keyObject, retireOld bool) keyGoal {
	// The handover changes no generation, so only the reason shows that the operator has seen it.
	afterHandover := func(key *keyObject) state {
		state := keyState(key)
		state.observed = state.observed && state.Reason != v1alpha1.ReasonSecretNotOwned
		return state
	}
	held := before.Status.CurrentKey
	goal := newKeyGoal("the operator to take over", func(key *keyObject) (bool, error) {
		switch state := afterHandover(key); {
		case !state.observed:
			return false, nil
		case state.ready && hasOwnKey(key):
			return isRollSent(key) && (!retireOld || fateOf(key) != oldKeyStays), nil
		default:
			return false, s.issueIsStopped(key)
		}
	}, func(ctx context.Context, key *keyObject) {
		if held == nil || held.Name != key.Status.CurrentKey.Name {
			s.reportNewKey(ctx, key)
		} else {
			s.reportReady(ctx, key)
		}
	})
	goal.state = afterHandover
	return goal
}

// offerToRetire asks a person at a terminal, now that the old key has a name.
func (s *session) offerToRetire(ctx context.Context, key *keyObject) bool {
	if s.yes || !s.wait || s.format != "" || !s.interactive() || fateOf(key) != oldKeyStays {
		return false
	}
	answer := s.ask(ctx, fmt.Sprintf("Have the operator delete the old key %s after a grace period, "+
		"once nothing uses it? [y/N] ", key.Status.HandedOverKey.Name))
	return answer == "y" || answer == "yes"
}

// retireAfterAll adds consent to retire the old key to a Secret that the object has taken over.
func (a *adoption) retireAfterAll(ctx context.Context, s *session, key *keyObject) (*keyObject, error) {
	secret := &corev1.Secret{}
	err := s.get(ctx, key.Spec.SecretName, secret)
	if err == nil {
		err = a.checkSecret(secret, key)
	}
	if err == nil {
		err = a.consent(ctx, s, secret, key)
	}
	if err != nil {
		return key, err
	}
	goal := s.handoverGoal(key, true)
	goal.what, goal.report = "the operator to take the old key", func(context.Context, *keyObject) {}
	return goal.follow(ctx, s, key)
}

// reportWayBack is for a handover whose key has not been seen in the Secret.
func (s *session) reportWayBack(key *keyObject) {
	s.paragraph(plain, "", "The gateways still need the old key, so leave it in Coder. %s shows how far the "+
		"handover is.", s.suggest("status", key.Name))
	s.paragraph(plain, "", "To back out, withdraw the consent with %s. If the Secret has no new key by then, "+
		"deleting the object loses nothing; otherwise set deletionPolicy Retain first.",
		s.commandLine("kubectl", "annotate", "secret", key.Spec.SecretName,
			v1alpha1.AdoptByAnnotation+"-", v1alpha1.RetireOldKeyAnnotation+"-"))
}

func (s *session) reportOldKey(key *keyObject) {
	for _, advice := range s.oldKeyAdvice(key) {
		s.paragraph(plain, "", "%s", advice)
	}
	switch old := key.Status.HandedOverKey; fateOf(key) {
	case oldKeyDead:
		s.paragraph(caution, "", "The Secret's old value is dead: Coder does not know it, so it leaves no key to "+
			"delete, and a gateway on it is down until it restarts. If it was restored, %s lists the former "+
			"object's other keys.", s.suggest("audit"))
	case oldKeyRetiring:
		s.paragraph(plain, "", "The operator deletes each old key after a grace period, once nothing uses it: %s.",
			some(inheritedNames(key)))
	case oldKeyAnothers:
		s.paragraph(caution, "", "The old key %s belongs to an object that is still alive, so the operator leaves it.",
			old.Name)
	case oldKeyStays:
		s.paragraph(plain, "", "To have the operator delete it once nothing uses it, run %s.",
			s.suggest("adopt", key.Name, "--"+retireOldFlag))
	default:
	}
}

func inheritedNames(key *keyObject) (names []string) {
	for _, old := range inheritedKeys(key) {
		names = append(names, old.Name)
	}
	return names
}
