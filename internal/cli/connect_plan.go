package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/internal/presence"
)

// The decisions of connect. None of them makes a request.

// connectRequest is a run of connect. Whatever it does not name stays as it is.
type connectRequest struct {
	supply
	name, operatorNamespace   string
	local, shared             bool
	allowKeys, allowPlainHTTP *bool
}

// wantsSharing says which form the namespace's control plane is to have: a new one is shared, and an existing one
// keeps its form.
func (r connectRequest) wantsSharing(plane *controlPlane) bool {
	return !r.local && (r.shared || plane.Spec.ConnectionSecretName == "")
}

// planeNamed returns a copy of the control plane with that name, or a new one, which has no UID.
func planeNamed(planes []*controlPlane, namespace, name string) *controlPlane {
	for _, plane := range planes {
		if plane.Namespace == namespace && plane.Name == name {
			return plane.DeepCopy()
		}
	}
	return &controlPlane{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

// chooseOperator returns the namespace of the one operator that may serve a namespace, or "" if there is none.
// Anyone can write a Lease in a namespace of their own, and the token goes where this says, so it never guesses.
func chooseOperator(operators []presence.Operator, namespace string) (string, error) {
	var candidates []string
	for _, operator := range operators {
		if operator.Description == nil || operator.Serves(namespace) {
			candidates = append(candidates, operator.Namespace)
		}
	}
	switch {
	case len(candidates) == 1:
		return candidates[0], nil
	case len(candidates) > 1:
		return "", fmt.Errorf("namespaces %s each have an operator's Lease; name yours with --operator-namespace",
			strings.Join(candidates, ", "))
	default:
		return "", nil
	}
}

// chooseSource names the source for a team's control plane. urls has the address of each control plane in the
// operator's namespace. A team that joins never moves the others: another Coder gets another source.
func chooseSource(plane *controlPlane, url string, urls map[string]string) string {
	if from := plane.Spec.SharedFrom; from != nil {
		return from.Name
	}
	url = cmp.Or(url, plane.Status.URL)
	namesake, taken := urls[plane.Name]
	if url == "" || namesake == url {
		return plane.Name
	}
	var matching []string
	for name, address := range urls {
		if address == url {
			matching = append(matching, name)
		}
	}
	switch {
	case len(matching) > 0:
		return slices.Min(matching)
	case taken:
		return plane.Name + "-" + plane.Namespace
	default:
		return plane.Name
	}
}

// unnamedGrant returns what a person has to agree to before a namespace joins a source that the command names neither
// by name nor by address. The team's own control plane has then chosen it, and a team can edit that (P7).
func (r connectRequest) unnamedGrant(source *controlPlane, namespace string) []string {
	if r.url != "" || source.Name == r.name || slices.Contains(source.Spec.ShareWith, namespace) {
		return nil
	}
	return []string{fmt.Sprintf("Control plane %s asks for the source %s/%s. This lets namespace %s have keys of %s.",
		r.name, source.Namespace, source.Name, namespace, cmp.Or(source.Status.URL, "that source's Coder"))}
}

// repointed returns the other namespaces that follow a connection Secret to a new address.
func repointed(planes []*controlPlane, secret *corev1.Secret, asker string) []string {
	var namespaces []string
	for _, plane := range planes {
		if plane.Namespace == secret.Namespace && plane.Spec.ConnectionSecretName == secret.Name {
			namespaces = append(namespaces, plane.Spec.ShareWith...)
			if plane.Spec.AIGateway.AllowKeys {
				namespaces = append(namespaces, plane.Namespace)
			}
		}
	}
	slices.Sort(namespaces)
	return slices.DeleteFunc(slices.Compact(namespaces), func(namespace string) bool { return namespace == asker })
}

// whyKept says why a conversion leaves a connection Secret in place. It is empty for one that connect alone wrote.
func whyKept(secret *corev1.Secret, planes []*controlPlane, converted string) string {
	for _, plane := range planes {
		if plane.Name != converted && plane.Spec.ConnectionSecretName == secret.Name {
			return "control plane " + plane.Name + " uses it"
		}
	}
	// Whoever creates a Secret owns its type, and connect stamps a Secret of another's too.
	othersWrote := slices.ContainsFunc(secret.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != fieldManager && entry.FieldsV1 != nil &&
			(hasField(entry.FieldsV1.GetRawBytes(), "f:", "type") ||
				hasField(entry.FieldsV1.GetRawBytes(), "f:", "data"))
	})
	if secret.Annotations[connectedAnnotation] == "" || othersWrote || len(secret.OwnerReferences) > 0 {
		return "it is not connect's alone"
	}
	return ""
}
