package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// A User is an identity that the API server accepts.
type User struct {
	// Name is the name in role bindings and in the audit log.
	Name string
	// Config connects as this user, with no client-side rate limit.
	Config *rest.Config
	// Kubeconfig is a file that does the same.
	Kubeconfig string
}

// AddUser returns a user with no permissions but those of the groups.
func (c *Cluster) AddUser(name string, groups ...string) (User, error) {
	c.mu.Lock() // envtest's certificate authority is not safe for concurrent use.
	defer c.mu.Unlock()
	user, err := c.env.AddUser(envtest.User{Name: name, Groups: groups}, &rest.Config{QPS: -1})
	if err != nil {
		return User{}, fmt.Errorf("adding user %s: %w", name, err)
	}
	kubeconfig, err := user.KubeConfig()
	if err != nil {
		return User{}, fmt.Errorf("adding user %s: %w", name, err)
	}
	file := c.file(name + ".kubeconfig")
	return User{Name: name, Config: user.Config(), Kubeconfig: file}, os.WriteFile(file, kubeconfig, 0o600)
}

// OperatorUser returns a user with exactly the permissions in config/rbac/role.yaml, for an operator whose own
// namespace is the one given. It creates that namespace if need be.
func (c *Cluster) OperatorUser(ctx context.Context, namespace string) (User, error) {
	clusterRole, role, err := c.generatedRoles()
	if err != nil {
		return User{}, err
	}
	role.Namespace = namespace
	name := "operator-" + namespace
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: name}}
	for _, object := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}},
		clusterRole,
		role,
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: clusterRole.Name}, Subjects: subjects,
		},
		&rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace},
			RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: role.Name}, Subjects: subjects,
		},
	} {
		if err := c.Client.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return User{}, fmt.Errorf("granting the operator's permissions: %w", err)
		}
	}
	for _, rule := range []rbacv1.PolicyRule{clusterRole.Rules[0], role.Rules[0]} {
		if err := c.AwaitPermission(ctx, name, namespace, rule); err != nil {
			return User{}, fmt.Errorf("waiting for the operator's permissions: %w", err)
		}
	}
	return c.AddUser(name)
}

func (c *Cluster) generatedRoles() (*rbacv1.ClusterRole, *rbacv1.Role, error) {
	file, err := os.Open(filepath.Join(c.Root, "config", "rbac", "role.yaml"))
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	clusterRole, role := &rbacv1.ClusterRole{}, &rbacv1.Role{}
	documents := yaml.NewYAMLToJSONDecoder(file)
	if err := errors.Join(documents.Decode(clusterRole), documents.Decode(role)); err != nil {
		return nil, nil, fmt.Errorf("reading a ClusterRole and a Role from %s: %w", file.Name(), err)
	}
	return clusterRole, role, nil
}

// AwaitPermission waits until a user has a rule's first permission. The authorizer learns of bindings through a watch.
func (c *Cluster) AwaitPermission(ctx context.Context, user, namespace string, rule rbacv1.PolicyRule) error {
	return poll(ctx, func(ctx context.Context) (bool, error) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: user,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: namespace, Group: rule.APIGroups[0], Resource: rule.Resources[0], Verb: rule.Verbs[0],
			},
		}}
		err := c.Client.Create(ctx, review)
		return review.Status.Allowed, err
	})
}
