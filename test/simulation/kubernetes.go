package simulation

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/fake/memkube"
)

// What Kubernetes' own controllers do: collect garbage, empty a namespace, and roll gateways.

// pod is the gateway of the workload that is named after its Secret.
type pod struct {
	// running stays until starting is ready, as under maxUnavailable 0.
	running, starting *codersim.Gateway
	generation        int64
}

// runKubernetes reports whether it changed an object.
func (w *world) runKubernetes() bool {
	changes := w.changes
	for _, object := range w.api.List(memkube.Secrets, namespace) {
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil && w.gone[owner.UID] {
			w.remove(memkube.Secrets, object.GetName())
		}
	}
	if w.api.Terminating[namespace] && w.namespaceIsEmpty() {
		delete(w.api.Terminating, namespace)
	}
	for _, name := range slices.Sorted(maps.Keys(w.pods)) {
		w.runPod(name, w.pods[name])
	}
	return w.changes != changes
}

func (w *world) namespaceIsEmpty() bool {
	return len(w.api.List(memkube.Keys, namespace))+len(w.api.List(memkube.ControlPlanes, namespace))+len(w.api.List(memkube.Secrets, namespace)) == 0
}

func (w *world) runPod(name string, p *pod) {
	value, generation := w.value(name, v1alpha1.KeyData), w.api.Get(memkube.Workloads, named(name)).GetGeneration()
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
	return w.isNeeded(key) && w.pods[key.object.secretName].running.Ready()
}

// isNeeded reports whether a gateway runs with a key, though it may be waiting to reconnect.
func (w *world) isNeeded(key *keyFacts) bool {
	p := w.pods[key.object.secretName]
	return p != nil && p.running != nil && p.running.Key() == key.Secret && !p.running.Exited()
}

func objectMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func newWorkload(name, secretName string) *appsv1.Deployment {
	workload := &appsv1.Deployment{ObjectMeta: objectMeta(name)}
	workload.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "key", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secretName}}}}
	return workload
}

func newControlPlane() *v1alpha1.CoderControlPlane {
	return &v1alpha1.CoderControlPlane{ObjectMeta: objectMeta(controlPlaneName), Spec: v1alpha1.CoderControlPlaneSpec{
		ConnectionSecretName: connectionName, AIGateway: v1alpha1.CoderControlPlaneAIGateway{AllowKeys: true},
	}}
}
