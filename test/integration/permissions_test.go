package integration

import (
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// withhold takes verbs on a resource from the operator, with the rule's other resources, until restore is called.
func (s *scene) withhold(group, resource string, verbs ...string) (restore func()) {
	s.t.Helper()
	ctx, user := s.t.Context(), s.OperatorUser.Name
	binding, generated := &rbacv1.ClusterRoleBinding{}, &rbacv1.ClusterRole{}
	s.Must(s.Client.Get(ctx, client.ObjectKey{Name: user}, binding))
	s.Must(s.Client.Get(ctx, client.ObjectKey{Name: binding.RoleRef.Name}, generated))

	role := &rbacv1.Role{ObjectMeta: s.Meta(user)}
	for _, rule := range generated.DeepCopy().Rules {
		if slices.Contains(rule.Resources, resource) {
			rule.Verbs = slices.DeleteFunc(rule.Verbs, func(verb string) bool { return slices.Contains(verbs, verb) })
		}
		if len(rule.Verbs) > 0 {
			role.Rules = append(role.Rules, rule)
		}
	}
	s.Create(role)
	s.Create(&rbacv1.RoleBinding{
		ObjectMeta: s.Meta(user), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: user}, Subjects: binding.Subjects,
	})
	s.Create(&rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.OperatorNamespace, GenerateName: "served-"},
		RoleRef:    binding.RoleRef, Subjects: binding.Subjects,
	})
	s.Delete(binding)

	awaitAllowed := func(group, resource, verb string, want bool) {
		s.Eventually("the authorizer has caught up", func() bool {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: user,
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Namespace: s.Namespace, Group: group, Resource: resource, Verb: verb,
				},
			}}
			s.Create(review)
			return review.Status.Allowed == want
		})
	}
	awaitAllowed(group, resource, verbs[0], false)
	awaitAllowed("", "secrets", "get", true)
	return func() {
		binding.ObjectMeta = metav1.ObjectMeta{Name: user}
		s.Create(binding)
		awaitAllowed(group, resource, verbs[0], true)
	}
}
