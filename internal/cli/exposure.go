package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/lifecycle"
)

// What revoke ends with: all that may still be open to a thief.

func (s *session) warnOfKeysLeft(keys []*keyObject) {
	var left keyList
	for _, key := range keys {
		left = append(left, keysBelow(key, lifecycle.RevokedBelow(key))...)
	}
	if len(left) > 0 {
		s.warnf("not known to be revoked yet: %s. To be sure, delete them with %s.", left, deleteInCoder("NAME"))
	}
}

// warnOfOthersKeys names what the gateways may hold, or have held, that no revocation of these objects covers.
func (s *session) warnOfOthersKeys(keys []*keyObject) {
	for _, key := range keys {
		if keyState(key).Reason == v1alpha1.ReasonSecretNotOwned {
			s.warnf("Secret %s is not %s's, and neither is a restored or hand-made key in it. That key stays valid "+
				"until you delete it in Coder: %s", key.Spec.SecretName, s.nameOf(key), deleteInCoder("NAME"))
		}
		for _, old := range formerKeys(key) {
			s.warnf("the key %s, from before the adoption of %s, is not revoked. If it may be stolen too, run %s.",
				old.name, s.nameOf(key), deleteInCoder(old.name))
		}
	}
}

func (s *session) reportExposure(ctx context.Context, keys []*keyObject) {
	s.printf("")
	s.printf("What else a stolen key exposed:")
	s.paragraph(plain, "  - ", "The credentials of every AI provider configured in Coder. Revoking the key does not "+
		"end them: replace each at its provider and in Coder, and check the provider's usage logs.")
	s.paragraph(plain, "  - ", "A connection that is already open keeps working for up to 60 s. "+
		"Replace the credentials after that.")

	user, places := s.tokensOf(ctx, keys)
	s.paragraph(plain, "  - ", "If the thief could read Secrets in %s, they also had a Coder Owner's token. "+
		"Then have another Owner switch its user off:", strings.Join(places, " or "))
	for _, command := range coder.OffSwitch(user) {
		s.printf("      %s", command)
	}
	if user == "" {
		s.paragraph(plain, "    ", "`kubectl get codercontrolplanes -A` shows the USER.")
	}
	s.paragraph(plain, "    ", "%s Look for keys that they made with %s.", coder.OffSwitchWarning, s.suggest("audit"))
}

// tokensOf says where the tokens behind some key objects lie, and their Coder user if that is known and is only one.
func (s *session) tokensOf(ctx context.Context, keys []*keyObject) (user string, places []string) {
	byName := s.lastSurvey(ctx).byName
	var users, namespaces []string
	for _, key := range keys {
		plane := byName[planeOf(key)]
		if plane == nil {
			return "", []string{"the operator's namespace", "the one that has the connection Secret"}
		}
		connection := plane.Namespace
		if source := plane.Spec.SharedFrom; source != nil {
			// A team's control plane does not know the user.
			connection, plane = source.Namespace, cmp.Or(byName[client.ObjectKey(*source)], plane)
		}
		users = append(users, plane.Status.Username)
		namespaces = append(namespaces, connection, plane.Status.OperatorNamespace)
	}
	if users = distinct(users); len(users) == 1 {
		user = users[0]
	}
	namespaces = slices.DeleteFunc(distinct(namespaces), func(namespace string) bool { return namespace == "" })
	if len(namespaces) > 2 {
		return user, []string{"any of the namespaces " + some(namespaces)}
	}
	for _, namespace := range namespaces {
		places = append(places, "namespace "+namespace)
	}
	return user, places
}

func distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }
