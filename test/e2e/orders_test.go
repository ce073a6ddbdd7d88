//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness"
	"coder-key-operator/test/harness/cluster"
)

// orders returns every order of some names. What lies in the namespace cannot be deleted after it, so an order ends
// for those with the namespace, and orders that differ only there are one.
func orders(names, inNamespace []string) [][]string {
	if len(names) == 0 {
		return [][]string{nil}
	}
	var all [][]string
	for _, first := range names {
		rest := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return name == first || (first == "namespace" && slices.Contains(inNamespace, name))
		})
		for _, order := range orders(rest, inNamespace) {
			all = append(all, append([]string{first}, order...))
		}
	}
	return all
}

func TestEveryOrderOfDeletionLeavesCoderEmpty(t *testing.T) {
	t.Parallel()
	for form, all := range map[string][][]string{
		"shared": orders([]string{"key", "plane", "source", "connection", "namespace"}, []string{"key", "plane"}),
		"local":  orders([]string{"key", "plane", "connection", "namespace"}, []string{"key", "plane", "connection"}),
	} {
		for _, order := range all {
			t.Run(form+"/"+strings.Join(order, ","), func(t *testing.T) {
				t.Parallel()
				deleteInOrder(t, form == "shared", order)
			})
		}
	}
}

// deleteInOrder lets each deletion finish before the next. The operator restarts before the last.
func deleteInOrder(t *testing.T, shared bool, order []string) {
	env := harness.New(t, harness.Options{Cluster: harness.SharedCluster(t, cluster.Options{ControllerManager: true})})
	home := env.Namespace
	if shared {
		home = env.OperatorNamespace
		env.ConnectShared()
	} else {
		env.Connect()
	}
	key := env.CreateKey(keyName)
	env.AwaitReason(keyName, v1alpha1.ReasonReady)
	rotate(env)
	env.Coder.ExpireToken(env.Coder.Tokens()[0].ID)
	plane := env.ControlPlane()
	atHome := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: home, Name: name} }
	objects := map[string]client.Object{
		"key": key, "plane": plane,
		"source":     &v1alpha1.CoderControlPlane{ObjectMeta: atHome(plane.Name)},
		"connection": &corev1.Secret{ObjectMeta: atHome(harness.ConnectionSecretName)},
	}

	for i, name := range order {
		if i == len(order)-1 {
			env.StopOperator()
			env.StartOperator()
		}
		if name == "namespace" {
			namespace := deleteNamespace(env)
			env.Eventually("the namespace is gone", func() bool { return env.Gone(namespace) })
		} else {
			env.Delete(objects[name])
			awaitGone(env, 2*time.Second, objects[name])
		}
		if env.Gone(key) {
			expect(t, fmt.Sprint("keys in Coder after ", order[:i+1]), env.Coder.KeyNames(), nil)
		}
	}
	awaitGone(env, 2*time.Second, env.TokenSecret(home))
	expectEmptyCoder(t, env)
	expect(t, "cleanup records", len(env.Records()), 0)
}
