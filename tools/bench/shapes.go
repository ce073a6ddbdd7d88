package main

import (
	"fmt"
	"log"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/test/harness/cluster"
)

// shapes holds the operator to the same floor in set-ups that it was not tuned to.
func (b *bench) shapes() {
	log.Print("Timing other shapes...")
	bare, served := b.floorSite(), b.operatorSite(cluster.Options{})
	defer bare.close()
	defer served.close()
	n := b.keys / 5
	for _, c := range []struct {
		name      string
		shape     shape
		consumers bool
	}{
		{name: "the longest names", shape: shape{longNames: true}},
		{name: "Coder at 200 ms", shape: shape{latency: 200 * time.Millisecond}},
		{name: "a consumer each", consumers: true},
		// Last, because its control planes go on polling.
		{name: fmt.Sprint(max(n/4, 2), " namespaces"), shape: shape{namespaces: max(n/4, 2)}},
	} {
		floor, operator := bare.newTenant(c.shape), served.newTenant(c.shape)
		floorFirst, floorRotation := floor.applyAndRotate(n, c.consumers)
		var first, rotation timing
		served.operator.measure(strings.ReplaceAll(c.name, " ", "-"), func() { first, rotation = operator.applyAndRotate(n, c.consumers) })
		b.reportRace("shapes", fmt.Sprintf("Apply, %d keys, %s", n, c.name), race{[]timing{floorFirst}, []timing{first}})
		b.reportRace("shapes", fmt.Sprintf("Trigger, %d keys, %s", n, c.name), race{[]timing{floorRotation}, []timing{rotation}})

		oneFirst, oneRotation := raceSingly(floor, operator, fewSamples)
		b.reportRace("shapes", "Apply, one key more, "+c.name, oneFirst)
		b.reportRace("shapes", "Trigger, one key more, "+c.name, oneRotation)
	}
}

// applyAndRotate fails unless the operator rolls each consumer once. The floor rolls none.
func (t *tenant) applyAndRotate(n int, withConsumers bool) (first, rotation timing) {
	keys := t.newObjects(n)
	var consumers []*appsv1.Deployment
	if withConsumers {
		for _, key := range keys {
			consumers = append(consumers, consumerOf(key.Namespace, key.Spec.SecretName))
		}
	}
	inParallel(consumers, func(consumer *appsv1.Deployment) { t.create(consumer) })
	first, rotation = t.apply(keys), t.rotate(keys)
	if t.operator != nil {
		t.operator.awaitQuiet()
		inParallel(consumers, func(consumer *appsv1.Deployment) {
			check(t.Client.Get(t.ctx, client.ObjectKeyFromObject(consumer), consumer))
			if consumer.Generation != 2 {
				check(fmt.Errorf("one rotation rolled %s %d times", nameOf(consumer), consumer.Generation-1))
			}
		})
	}
	return first, rotation
}

// unrelatedObjects compares the memory of fresh operators before and after the cluster fills up. Each issues a key
// and rotates it, since a rotation looks at the workloads of its namespace.
func (b *bench) unrelatedObjects() {
	n := 5 * b.keys
	log.Printf("Measuring memory beside %d unrelated objects...", n)
	s := b.operatorSite(cluster.Options{})
	defer s.close()
	apart, crowded := s.newTenant(shape{}), s.newTenant(shape{})
	memory := func(name string, t *tenant) mebibytes {
		return sample(3, func(int) mebibytes {
			s.operator.shutDown()
			s.operator = s.startOperator()
			return s.operator.measure(name, func() { t.rotate(t.populate(1)) }).peak
		})
	}
	before := memory("unrelated-none", apart)

	var crowd []client.Object
	for i := range n / 2 {
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: crowded.namespaces[0], Name: fmt.Sprint("unrelated-", i)},
			StringData: map[string]string{"data": strings.Repeat("x", 2048)},
		}
		crowd = append(crowd, secret, consumerOf(secret.Namespace, secret.Name))
	}
	inParallel(crowd, s.create)

	report := func(where string, after mebibytes) {
		b.report(result{
			"unrelated", fmt.Sprintf("%d unrelated Secrets and workloads %s", n, where),
			fmt.Sprintf("%s more than %s", after-before, before), "under 2 MiB more", after-before < 2,
		})
	}
	report("in the cluster", memory("unrelated-apart", apart))
	report("in the key's own namespace", memory("unrelated-beside", crowded))
}

// consumerOf returns a Deployment that uses a Secret, and has its name.
func consumerOf(namespace, secretName string) *appsv1.Deployment {
	labels := map[string]string{"app": secretName}
	container := corev1.Container{Name: "app", Image: "app", EnvFrom: []corev1.EnvFromSource{
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secretName}}},
	}}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: secretName},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{container}},
			},
		},
	}
}
