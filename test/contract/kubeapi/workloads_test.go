package kubeapi

import (
	"maps"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/internal/consumers"
)

func (s *scene) createDeployment(name string, env ...corev1.EnvFromSource) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	deployment := &appsv1.Deployment{ObjectMeta: s.meta(name), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{"theirs": "kept"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "gateway", EnvFrom: env}}},
		},
	}}
	s.must(s.create(deployment))
	return deployment
}

func (s *scene) onlyWorkload() consumers.Workload {
	s.Helper()
	workloads, err := s.Workloads(s.ctx, s.namespace, consumers.Deployment)
	if err != nil || len(workloads) != 1 {
		s.Fatalf("got %v, %v, want one workload", workloads, err)
	}
	return workloads[0]
}

func TestAWorkloadIsRolledOnlyAsItWasListed(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.createDeployment("without-secrets")
		deployment := s.createDeployment("gateway", corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "a"}}})
		others, err := s.Workloads(s.ctx, s.namespace, consumers.StatefulSet)
		s.check(err == nil && len(others) == 0, "StatefulSets: got %v, %v", others, err)
		listed := s.onlyWorkload()
		s.check(listed.Name == "gateway" && listed.Uses("a"), "got %+v", listed)

		s.must(s.AnnotateWorkload(s.ctx, listed, "ours", "1"))
		s.refused("an old version", s.AnnotateWorkload(s.ctx, listed, "ours", "2"), apierrors.IsConflict)
		rolled := s.onlyWorkload()
		s.check(maps.Equal(rolled.Annotations, map[string]string{"theirs": "kept", "ours": "1"}), "got %v", rolled.Annotations)
		s.must(s.AnnotateWorkload(s.ctx, rolled, "ours", "1"))
		s.check(maps.Equal(s.onlyWorkload().Annotations, rolled.Annotations), "the same annotation changes it")

		s.must(s.delete(deployment))
		s.refused("a deleted workload", s.AnnotateWorkload(s.ctx, rolled, "ours", "2"), apierrors.IsNotFound)
	})
}
