package cli

import (
	"context"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/internal/presence"
)

// What audit and check read outside the namespace that they were given.

// findOperatorsAt looks in the namespace of --operator-namespace too.
func (s *session) findOperatorsAt(ctx context.Context, namespace string, planes []*controlPlane) presence.Survey {
	return presence.Find(ctx, s.config, append(operatorNamespaces(planes), namespace)...)
}

func operatorNamespaces(planes []*controlPlane) []string {
	namespaces := map[string]bool{}
	for _, plane := range planes {
		namespaces[plane.Status.OperatorNamespace] = true
	}
	delete(namespaces, "")
	return slices.Sorted(maps.Keys(namespaces))
}

// readSources returns the sources that the control planes are shared from and that are not among them, with one list
// for each namespace. It also returns the namespaces in which it could not read them.
func (s *session) readSources(ctx context.Context, planes []*controlPlane) (sources []*controlPlane, missed []string) {
	wanted, namespaces := map[client.ObjectKey]bool{}, map[string]bool{}
	for _, plane := range planes {
		if from := plane.Spec.SharedFrom; from != nil && !s.allNamespaces && from.Namespace != s.namespace {
			wanted[client.ObjectKey{Namespace: from.Namespace, Name: from.Name}] = true
			namespaces[from.Namespace] = true
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		listed, err := s.within(namespace).listPlanes(ctx)
		isWanted := func(u unreadable) bool { return wanted[u.ObjectKey] }
		if err != nil || slices.ContainsFunc(listed.unreadable, isWanted) {
			missed = append(missed, namespace)
		}
		for _, source := range listed.items {
			if wanted[client.ObjectKeyFromObject(source)] {
				sources = append(sources, source)
			}
		}
	}
	return sources, missed
}

// namespacesOf returns the namespaces that an operator has to serve.
func namespacesOf(planes []*controlPlane, keys []*keyObject) []string {
	namespaces := map[string]bool{}
	for _, plane := range planes {
		namespaces[plane.Namespace] = true
	}
	for _, key := range keys {
		namespaces[key.Namespace] = true
	}
	return slices.Sorted(maps.Keys(namespaces))
}

// isAway reports whether it is certain that no operator looks after a namespace.
func isAway(operator presence.Answer) bool {
	return operator.State == presence.Dead || operator.State == presence.NotServing
}
