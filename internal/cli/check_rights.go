package cli

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/config/rbac"
	"coder-key-operator/internal/presence"
)

// right is one verb on one resource, in a namespace or in all.
type right authorizationv1.ResourceAttributes

func (r right) String() string {
	text := r.Verb + " " + strings.TrimSuffix(r.Resource+"/"+r.Subresource, "/")
	if r.Namespace != "" {
		text += " in " + r.Namespace
	}
	return text
}

// isForConsumers reports whether the operator can do without the right, if something else restarts the gateways.
func (r right) isForConsumers() bool {
	return r.Group == "apps" || r.Group == "argoproj.io" || r.Resource == "pods"
}

func rightsIn(namespace string, rules []rbacv1.PolicyRule) (rights []right) {
	for _, rule := range rules {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				resource, subresource, _ := strings.Cut(resource, "/")
				for _, verb := range rule.Verbs {
					rights = append(rights, right{
						Namespace: namespace, Verb: verb, Group: group, Resource: resource, Subresource: subresource,
					})
				}
			}
		}
	}
	return rights
}

// neededRights are those of the generated roles. An operator that serves all namespaces is asked about all at once.
func neededRights(o presence.Operator, namespaces []string) ([]right, error) {
	served, own, err := rbac.Rules()
	rights := rightsIn(o.Namespace, own)
	if o.Description == nil || len(o.Namespaces) == 0 {
		return append(rights, rightsIn("", served)...), err
	}
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(append(namespaces, o.Namespace)))) {
		if o.Serves(namespace) || namespace == o.Namespace {
			rights = append(rights, rightsIn(namespace, served)...)
		}
	}
	return rights, err
}

func (s *session) checkRights(ctx context.Context, site site) []result {
	const t topic = "rights"
	return eachOperator(t, site, func(o presence.Operator) []result {
		account := o.Namespace + "/" + v1alpha1.Manager
		rights, err := neededRights(o, slices.Clone(site.namespaces))
		if err == nil {
			rights, err = s.deniedTo(ctx, o.Namespace, rights)
		}
		switch {
		case err != nil:
			return t.only(outcomeUnchecked, "%v", err)
		case len(rights) == 0:
			return t.only(outcomeOK, "Service account %s has all that the operator needs.", account)
		case slices.ContainsFunc(rights, func(r right) bool { return !r.isForConsumers() }):
			return t.only(outcomeProblem, "Service account %s may not: %s. Apply this release's roles.",
				account, some(namesOf(rights)))
		default:
			return t.only(outcomeWarning, "Service account %s may not: %s. So something else has to restart "+
				"the gateways after a rotation.", account, some(namesOf(rights)))
		}
	})
}

// deniedTo returns those of the rights that the operator's service account lacks.
func (s *session) deniedTo(ctx context.Context, namespace string, rights []right) (denied []right, err error) {
	reviews := make([]authorizationv1.SubjectAccessReview, len(rights))
	asking, ctx := errgroup.WithContext(ctx)
	asking.SetLimit(concurrentWrites)
	for i, r := range rights {
		reviews[i].Spec = authorizationv1.SubjectAccessReviewSpec{
			User:               serviceaccount.MakeUsername(namespace, v1alpha1.Manager),
			Groups:             append(serviceaccount.MakeGroupNames(namespace), user.AllAuthenticated),
			ResourceAttributes: new(authorizationv1.ResourceAttributes(r)),
		}
		asking.Go(func() error { return s.client.Create(ctx, &reviews[i]) })
	}
	err = asking.Wait()
	for i, r := range rights {
		if !reviews[i].Status.Allowed {
			denied = append(denied, r)
		}
	}
	return denied, err
}
