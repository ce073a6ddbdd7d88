package kubeapi

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/internal/consumers"
)

var readsA = corev1.EnvFromSource{
	SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "a"}},
}

func podSpec(env ...corev1.EnvFromSource) corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "gateway", EnvFrom: env}}}
}

func (s *scene) createDeployment(name string, env ...corev1.EnvFromSource) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	deployment := &appsv1.Deployment{ObjectMeta: s.meta(name), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: podSpec(env...)},
	}}
	s.must(s.create(deployment))
	return deployment
}

func (s *scene) onlyWorkload() consumers.Workload {
	s.Helper()
	listing := s.Workloads(s.ctx, s.namespace, consumers.Deployment)[0]
	if listing.Err != nil || len(listing.Workloads) != 1 {
		s.Fatalf("got %v, want one workload", listing)
	}
	return listing.Workloads[0]
}

func TestAWorkloadIsRolledOnlyIfItsAnnotationIsAsListed(t *testing.T) {
	const ours, theirs = "example.com/ours", "example.com/theirs"
	onBoth(t, func(s *scene) {
		s.createDeployment("without-secrets")
		deployment := s.createDeployment("gateway", readsA)
		listings := s.Workloads(s.ctx, s.namespace, consumers.StatefulSet, consumers.Deployment, consumers.Rollout)
		for i, want := range []int{0, 1, 0} {
			s.check(listings[i].Err == nil && len(listings[i].Workloads) == want, "listing %d: got %v", i, listings[i])
		}
		bare := s.onlyWorkload()
		s.check(bare.Name == "gateway" && slices.Equal(bare.Secrets, []string{"a"}), "got %+v", bare)
		s.must(s.AnnotateWorkload(s.ctx, bare, theirs, "1"))
		s.refused("a second first annotation", s.AnnotateWorkload(s.ctx, bare, ours, "1"), apierrors.IsConflict)

		for _, value := range []string{"1", "2"} {
			listed := s.onlyWorkload()
			s.must(s.AnnotateWorkload(s.ctx, listed, theirs, "changed before "+value))
			s.must(s.AnnotateWorkload(s.ctx, listed, ours, value))
			s.refused("a late patch", s.AnnotateWorkload(s.ctx, listed, ours, "late"), apierrors.IsConflict)
		}
		rolled := s.onlyWorkload()
		want := map[string]string{theirs: "changed before 2", ours: "2"}
		s.check(maps.Equal(rolled.Annotations, want), "got %v", rolled.Annotations)

		s.must(s.delete(deployment))
		s.refused("a deleted workload", s.AnnotateWorkload(s.ctx, rolled, ours, "3"), apierrors.IsNotFound)
	})
}

func TestEveryPodIsVisitedOnceAcrossPages(t *testing.T) {
	const pods = 60
	onBoth(t, func(s *scene) {
		for i := range pods {
			s.must(s.create(&corev1.Pod{ObjectMeta: s.meta(fmt.Sprintf("p%03d", i)), Spec: podSpec()}))
		}
		var names []string
		s.must(s.EachPod(s.ctx, s.namespace, func(pod *corev1.Pod) { names = append(names, pod.Name) }))
		s.check(len(names) == pods && len(slices.Compact(names)) == pods, "got %d pods", len(names))
	})
}
