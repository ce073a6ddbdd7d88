package main

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// addConsumers gives each object n Deployments. The cluster runs no controllers, so none of them ever has a pod.
func (t *tenant) addConsumers(keys []*object, n int) (consumers []*appsv1.Deployment) {
	for _, key := range keys {
		for i := range n {
			consumers = append(consumers, deployment(key.Namespace, consumerName(key, i), key.Spec.SecretName))
		}
	}
	inParallel(consumers, func(consumer *appsv1.Deployment) { t.create(consumer) })
	return consumers
}

func consumerName(key *object, i int) string { return fmt.Sprint(key.Name, "-gateway-", i) }

// verifyRolledOnce comes after one rotation.
func (t *tenant) verifyRolledOnce(consumer *appsv1.Deployment) {
	check(t.Client.Get(t.ctx, client.ObjectKeyFromObject(consumer), consumer))
	if consumer.Generation != 2 {
		check(fmt.Errorf("one rotation rolled %s %d times", nameOf(consumer), consumer.Generation-1))
	}
}

// deployment returns a Deployment that uses a Secret.
func deployment(namespace, name, secretName string) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	container := corev1.Container{Name: "app", Image: "app", EnvFrom: []corev1.EnvFromSource{
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secretName}}},
	}}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{container}},
			},
		},
	}
}

func (t *tenant) removeConsumer(consumer *appsv1.Deployment) { check(t.Client.Delete(t.ctx, consumer)) }
