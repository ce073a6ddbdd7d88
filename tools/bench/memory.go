package main

import (
	"fmt"
	"log"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness/cluster"
)

// unrelatedObjects compares the memory of fresh operators before and after a namespace fills up. Each issues a key and
// rotates it. Its consumer never arrives, so the operator looks at the namespace again and again.
func (b *bench) unrelatedObjects() {
	const following = 3 * time.Second
	n := 5 * b.keys
	log.Printf("Measuring memory beside %d unrelated objects...", n)
	s := b.operatorSite(cluster.Options{})
	defer s.close()
	oneNamespace := func(s *shape) { s.namespaces = 1 }
	apart, amongWorkloads, amongPods := s.newTenant(oneNamespace), s.newTenant(oneNamespace), s.newTenant(oneNamespace)
	memory := func(t *tenant) mebibytes {
		return median(sample(b.rounds, func(int) mebibytes {
			s.restartOperator()
			keys := t.populate(1)
			consumers := t.addConsumers(keys, 1)
			peak := s.operator.peakDuring(func() { t.rotate(keys); time.Sleep(following) })
			inParallel(consumers, t.removeConsumer)
			t.delete(keys[0])
			return peak
		}))
	}
	before := memory(apart)

	var crowd []client.Object
	for i := range n {
		name := fmt.Sprint("unrelated-", i)
		if crowd = append(crowd, unrelatedPod(amongPods.namespaces[0], name)); i%2 == 0 {
			crowd = append(crowd, deployment(amongWorkloads.namespaces[0], name, name), &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Namespace: amongWorkloads.namespaces[0], Name: name},
				StringData: map[string]string{"data": strings.Repeat("x", 2048)},
			})
		}
	}
	inParallel(crowd, s.create)

	report := func(what string, after, allowed mebibytes) {
		b.report(result{
			"unrelated", fmt.Sprintf("A rotation with %d unrelated %s", n, what),
			fmt.Sprintf("%s more than %s", after-before, before), fmt.Sprint("under ", allowed), after-before < allowed,
		})
	}
	report("pods, and as many Secrets and workloads, in other namespaces", memory(apart), 2)
	report("pods in its namespace", memory(amongPods), 10)
	report("Secrets and workloads in its namespace", memory(amongWorkloads), 10)
}

// unrelatedPod has the bulk of a real one: two containers of 20 variables each, and a Secret of its own.
func unrelatedPod(namespace, name string) *corev1.Pod {
	template := deployment(namespace, name, name).Spec.Template
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = namespace, name
	app := &pod.Spec.Containers[0]
	for i := range 20 {
		app.Env = append(app.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: strings.Repeat("x", 40)})
	}
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "sidecar", Image: "sidecar", Env: app.Env})
	return pod
}

// manyControlPlanes has many connections read one long list: as they are made, and all at once after a restart.
func (b *bench) manyControlPlanes() {
	const chartLimit = 512
	planes, foreign := b.keys/5, 10*b.keys
	log.Printf("Measuring memory with %d control planes on a Coder with %d keys...", planes, foreign)
	s := b.operatorSite(cluster.Options{})
	defer s.close()
	var t *tenant
	awaitLists := func() {
		enough := t.coder.Count(codersim.ListKeys) + planes
		await("each has listed the keys", 100*time.Millisecond, func() bool {
			return t.coder.Count(codersim.ListKeys) >= enough
		})
	}
	running := s.operator.peakDuring(func() {
		t = s.newTenant(func(s *shape) { s.namespaces, s.local, s.foreignKeys = planes, true, foreign })
		t.populate(planes)
		awaitLists()
	})
	s.restartOperator()
	restarted := s.operator.peakDuring(awaitLists)
	s.operator.kill() // It would never fall quiet.
	s.operator = nil
	b.report(result{
		"planes", fmt.Sprintf("%d control planes on a Coder with %d keys", planes, foreign),
		fmt.Sprintf("%s at the peak, and %s after a restart", running, restarted),
		fmt.Sprintf("under the chart's %d MiB", chartLimit), max(running, restarted) < chartLimit,
	})
}
