package simulation

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	// runningPod and startingPod name their Pod objects, if they have any, and readied counts those that came up.
	runningPod, startingPod string
	readied                 int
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
	workload := memkube.As[*appsv1.Deployment](w.api.Get(memkube.Workloads, named(name)))
	if p.running != nil && p.running.Exited() {
		w.remove(memkube.Pods, p.runningPod)
		p.running = nil
	}
	if p.starting != nil && (p.starting.Exited() || workload.Generation != p.generation) {
		p.starting.Stop(0)
		p.starting, p.generation = nil, 0
	}
	needsPod := p.starting == nil && (p.running == nil || workload.Generation != p.generation)
	blocked := needsPod && w.troubles[podsCannotStart]
	// A pod with no working key would only crash, and come back until it has one.
	if key := w.heldBy(p.secret); needsPod && !blocked && key != nil && key.alive {
		p.starting, p.generation = key.coder.StartGateway(key.Secret), workload.Generation
		// One that crashes at once comes back in the same Pod, so that a crash loop changes no object.
		next := newPod(fmt.Sprintf("%s-%d-%d", name, p.generation, p.readied), workload, w.now)
		if nameOf(next) != p.startingPod {
			w.remove(memkube.Pods, p.startingPod)
			w.create(next)
			p.startingPod = nameOf(next)
		}
		edit(w, w.pod(p.startingPod), func(pod *corev1.Pod) { pod.Status = next.Status })
	}
	if p.starting != nil && p.starting.Ready() {
		edit(w, w.pod(p.startingPod), func(pod *corev1.Pod) {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		})
		if p.running != nil {
			w.remove(memkube.Pods, p.runningPod)
			p.running.Stop(0)
		}
		p.running, p.runningPod, p.starting, p.startingPod = p.starting, p.startingPod, nil, ""
		p.readied++
	}
	if status := p.statusOf(workload, blocked); !reflect.DeepEqual(status, workload.Status) {
		edit(w, workload, func(d *appsv1.Deployment) { d.Status = status })
	}
}

func (w *world) pod(name string) *corev1.Pod {
	return memkube.As[*corev1.Pod](w.api.Get(memkube.Pods, named(name)))
}

func (p *pod) statusOf(workload *appsv1.Deployment, blocked bool) appsv1.DeploymentStatus {
	status := appsv1.DeploymentStatus{ObservedGeneration: workload.Generation}
	if p.running != nil {
		status.Replicas, status.ReadyReplicas = 1, 1
	}
	if p.starting != nil {
		status.Replicas++
	}
	if status.Replicas > 0 && p.generation == workload.Generation {
		status.UpdatedReplicas = 1
	}
	if blocked {
		status.Conditions = []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: "exceeded quota"},
		}
	}
	return status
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
	source := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secretName}}
	workload.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "key", VolumeSource: source}}
	return workload
}

// newPod returns a pod of a workload's latest template, which has just read its key.
func newPod(name string, workload *appsv1.Deployment, now time.Time) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: objectMeta(name), Spec: workload.Spec.Template.Spec}
	pod.Annotations = workload.Spec.Template.Annotations
	pod.Labels = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "hash"}
	pod.OwnerReferences = []metav1.OwnerReference{
		{Kind: "ReplicaSet", Name: workload.Name + "-hash", Controller: new(true)},
	}
	running := &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now.Truncate(time.Second))}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Running: running}}}
	return pod
}
