package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

// adoptAll gives each selected object the Secret of its former self.
func (s *session) adoptAll(ctx context.Context, retireOld *bool) error {
	a, selected, err := s.readAdoption(ctx, retireOld)
	if err != nil {
		return err
	}
	secrets, err := s.listOpaqueSecrets(ctx)
	if err != nil {
		return err
	}
	for i := range secrets {
		a.secrets[client.ObjectKeyFromObject(&secrets[i])] = &secrets[i]
	}
	// An object that -l leaves out still has its claim, so the list was not narrowed.
	selector, _ := labels.Parse(s.selector) // It has been checked.
	selected.items = slices.DeleteFunc(slices.Clone(selected.items),
		func(key *keyObject) bool { return !selector.Matches(labels.Set(key.Labels)) })
	stored, err := s.act(ctx, action{verb: "restore", past: "adopted", plan: a.plan}, selected)
	s.summarizeOldKeys(stored)
	return err
}

// listOpaqueSecrets leaves out the kinds that are many and large, such as Helm's releases.
func (s *session) listOpaqueSecrets(ctx context.Context) ([]corev1.Secret, error) {
	var secrets corev1.SecretList
	err := s.list(ctx, &secrets, client.MatchingFields{"type": string(corev1.SecretTypeOpaque)})
	return secrets.Items, err
}

// checkSelected decides whether an object that nobody has named takes part. The Secret is nil if there is none.
func (a *adoption) checkSelected(secret *corev1.Secret, key *keyObject) error {
	const byName = "to hand it over all the same, adopt it by NAME"
	switch {
	case secret == nil && keyState(key).Reason == v1alpha1.ReasonSecretNotOwned:
		return failf(exitAttention, "its Secret was left alone, because it is not Opaque")
	case secret == nil:
		return needless{errors.New("there is no Secret to adopt")}
	case !belongsTo(secret, key):
		if err := a.checkFormerSelf(secret, key); err != nil {
			return failf(exitAttention, "its Secret was left alone, because %w; %s", err, byName)
		}
		return nil
	case a.retires() && fateOf(key) == oldKeyStays:
		return nil
	default:
		return needless{errors.New("the Secret is the object's already")}
	}
}

func (s *session) summarizeOldKeys(keys []*keyObject) {
	var byFate [oldKeyFates][]string
	for _, key := range keys {
		byFate[fateOf(key)] = append(byFate[fateOf(key)], s.nameOf(key))
	}
	again := []string{"adopt", "--all", "--" + retireOldFlag}
	if s.allNamespaces {
		again[1] = "-A"
	}
	if s.selector != "" {
		again = append(again, "-l", s.selector)
	}
	for fate, text := range [oldKeyFates]string{
		oldKeyDead: fmt.Sprintf("Coder did not know the restored key, so gateways on it were down until their "+
			"restart. For other keys of the former object, see %s.", s.suggest("audit")),
		oldKeyAnothers: "The old keys belong to an object that is still alive, so the operator leaves them.",
		oldKeyRetiring: "The operator deletes the old keys after a grace period, once nothing uses them.",
		oldKeyStays: fmt.Sprintf("The old keys stay valid. To have the operator delete them once nothing uses "+
			"them, run %s.", s.suggest(again...)),
	} {
		if names := byFate[fate]; len(names) > 0 && text != "" {
			s.paragraph(plain, "", "%s: %s", some(names), text)
		}
	}
}
