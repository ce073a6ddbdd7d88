package simulation

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/fake/memkube"
)

// What Kubernetes' own controllers do: roll gateways.

// pod is the gateway of the workload that it is filed under.
type pod struct {
	secret string
	// running stays until starting is ready, as under maxUnavailable 0.
	running, starting *codersim.Gateway
	generation        int64
}

// runKubernetes reports whether it changed an object.
func (w *world) runKubernetes() bool {
	changes := w.changes
	w.collectGarbage()
	for _, name := range slices.Sorted(maps.Keys(w.pods)) {
		w.runPod(name, w.pods[name])
	}
	return w.changes != changes
}

// addConsumer makes a workload, with its gateway, that reads a Secret of its namespace.
func (w *world) addConsumer(workload, secret string) {
	if w.pods[workload] == nil && !w.api.Terminating[named(workload).Namespace] {
		w.create(newWorkload(workload, named(secret).Name))
		w.pods[workload] = &pod{secret: secret}
	}
}

func (w *world) runPod(name string, p *pod) {
	value, generation := w.value(p.secret, v1alpha1.KeyData), w.api.Get(memkube.Workloads, named(name)).GetGeneration()
	if p.running != nil && p.running.Exited() {
		p.running = nil
	}
	if p.starting != nil && (p.starting.Exited() || generation != p.generation) {
		p.starting.Stop(0)
		p.starting, p.generation = nil, 0
	}
	// A pod with no working key would only crash, and come back until it has one.
	if key := w.keysByValue[value]; key != nil && key.alive && p.starting == nil && (p.running == nil || generation != p.generation) {
		p.starting, p.generation = key.coder.StartGateway(value), generation
	}
	if p.starting != nil && p.starting.Ready() {
		if p.running != nil {
			p.running.Stop(0)
		}
		p.running, p.starting = p.starting, nil
	}
}

// inUse reports whether a gateway is connected with a key.
func (w *world) inUse(key *keyFacts) bool {
	return slices.ContainsFunc(w.gatewaysOn(key), (*codersim.Gateway).Ready)
}

// isNeeded reports whether a gateway runs with a key, though it may be waiting to reconnect.
func (w *world) isNeeded(key *keyFacts) bool { return len(w.gatewaysOn(key)) > 0 }

func (w *world) gatewaysOn(key *keyFacts) (gateways []*codersim.Gateway) {
	for _, p := range w.pods {
		if p.running != nil && p.running.Key() == key.Secret && !p.running.Exited() {
			gateways = append(gateways, p.running)
		}
	}
	return gateways
}

func newWorkload(name, secretName string) *appsv1.Deployment {
	workload := &appsv1.Deployment{ObjectMeta: objectMeta(name)}
	workload.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "key", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secretName}}}}
	return workload
}
