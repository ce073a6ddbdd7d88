package kubeapi

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/controller/loops"
	"coder-key-operator/test/harness/cluster"
)

var realCluster *cluster.Cluster

func TestMain(m *testing.M) {
	var err error
	if realCluster, err = cluster.Start(context.Background(), cluster.Options{}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer realCluster.Stop()
	m.Run()
}

// backstage is what people and Kubernetes do, beside the operator's calls. Writes update their argument.
type backstage interface {
	create(object client.Object) error
	update(object client.Object) error
	delete(object client.Object) error
	terminateNamespace() error
	// deliver passes changes on to a cache that does not follow them by itself.
	deliver()
	// events returns the Events so far, each as "type reason name: message".
	events() ([]string, error)
}

// scene is one test on one side, in a namespace of its own.
type scene struct {
	*testing.T
	loops.Cluster
	backstage
	ctx       context.Context
	namespace string
}

func onBoth(t *testing.T, test func(s *scene)) {
	t.Parallel()
	t.Run("memkube", func(t *testing.T) { test(newMemoryScene(t)) })
	t.Run("real", func(t *testing.T) { test(newRealScene(t)) })
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) check(holds bool, format string, args ...any) {
	s.Helper()
	if !holds {
		s.Errorf(format, args...)
	}
}

// refused checks the class of an error.
func (s *scene) refused(what string, err error, is func(error) bool) {
	s.Helper()
	s.check(is(err), "%s: got %v", what, err)
}

func (s *scene) eventually(what string, holds func() (bool, error)) {
	s.Helper()
	const interval = 5 * time.Millisecond
	err := wait.PollUntilContextTimeout(s.ctx, interval, time.Minute, true, func(context.Context) (bool, error) {
		s.deliver()
		return holds()
	})
	if err != nil {
		s.Fatalf("waiting until %s: %v", what, err)
	}
}

func (s *scene) name(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.namespace, Name: name}
}

func (s *scene) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.namespace, Name: name}
}

// createKey makes an object whose Secret is named after it.
func (s *scene) createKey(name string) *v1alpha1.CoderAIGatewayKey {
	s.Helper()
	key := &v1alpha1.CoderAIGatewayKey{ObjectMeta: s.meta(name)}
	key.Spec.ControlPlaneRef.Name, key.Spec.SecretName = "coder", name+"-secret"
	s.must(s.create(key))
	return key
}

func (s *scene) createControlPlane() *v1alpha1.CoderControlPlane {
	s.Helper()
	controlPlane := &v1alpha1.CoderControlPlane{
		ObjectMeta: s.meta("coder"), Spec: v1alpha1.CoderControlPlaneSpec{ConnectionSecretName: "connection"},
	}
	s.must(s.create(controlPlane))
	return controlPlane
}

// newSecret has the operator's label, and is not stored yet.
func (s *scene) newSecret(name, value string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: s.meta(name), Data: map[string][]byte{v1alpha1.KeyData: []byte(value)}}
	secret.Labels = map[string]string{v1alpha1.ManagedByLabel: v1alpha1.Manager}
	return secret
}

// createSecret stores Secret "a".
func (s *scene) createSecret() *corev1.Secret {
	s.Helper()
	secret := s.newSecret("a", "first")
	s.must(s.WriteSecret(s.ctx, secret, false))
	return secret
}

func (s *scene) newRecord(name string) *corev1.ConfigMap {
	record := &corev1.ConfigMap{ObjectMeta: s.meta(name)}
	record.Labels = map[string]string{v1alpha1.CleanupRecordLabel: "true"}
	return record
}

func (s *scene) liveKey(name string) *v1alpha1.CoderAIGatewayKey {
	s.Helper()
	key, err := s.Key(s.ctx, s.name(name))
	s.must(err)
	return key
}

func (s *scene) liveSecret(name string) *corev1.Secret {
	s.Helper()
	secret, err := s.Secret(s.ctx, s.name(name))
	s.must(err)
	return secret
}
