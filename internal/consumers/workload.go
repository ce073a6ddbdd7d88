package consumers

import (
	"fmt"
	"regexp"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"coder-key-operator/internal/redact"
)

// Workload is what a restart needs to know of a consumer that can be rolled.
type Workload struct {
	Ref
	Namespace string
	// Secrets are those from which its pods can read a key.
	Secrets []string
	// Annotations are those of its pod template.
	Annotations map[string]string
	// TemplateFrom is the Deployment whose pod template an Argo Rollout borrows, if any.
	TemplateFrom Ref

	// Caveat says what a person should know of a roll: that it leaves pods as they are, if Manual is true, and else
	// that it interrupts the workload.
	Caveat string
	Manual bool
	// Pauses is how long a roll waits on purpose.
	Pauses time.Duration

	// Pods is how many it should have, and Updated how many its controller counts as ready on the latest template.
	Pods, Updated int32
	// Failure is what its status shows to be wrong with the latest template.
	Failure string
}

const (
	caveatPaused   = "It is paused, so its pods keep the old key until you resume it."
	caveatOnDelete = "Its update strategy is OnDelete, so its pods keep the old key until you delete them."
	outage         = ", so a roll leaves it with no ready pod for a while."
	caveatRecreate = "Its strategy is Recreate" + outage
	caveatOnlyPod  = "It stops its only pod before it starts the next" + outage
	caveatAllPods  = "Its maxUnavailable lets all its pods stop at once" + outage
)

func describe(kind Kind, object metav1.Object, template *corev1.PodTemplateSpec, pods int32) Workload {
	return Workload{
		Ref: Ref{kind, object.GetName()}, Namespace: object.GetNamespace(),
		Secrets: secretsOf(&template.Spec), Annotations: template.Annotations, Pods: pods,
	}
}

// OfDeployment describes a Deployment.
func OfDeployment(d *appsv1.Deployment) Workload {
	w := describe(Deployment, d, &d.Spec.Template, ptr.Deref(d.Spec.Replicas, 1))
	switch strategy := d.Spec.Strategy; {
	case d.Spec.Paused:
		w.Manual, w.Caveat = true, caveatPaused
	case strategy.Type == appsv1.RecreateDeploymentStrategyType:
		w.Caveat = caveatRecreate
	case strategy.RollingUpdate != nil:
		w.Caveat = surgeCaveat(w.Pods, strategy.RollingUpdate.MaxSurge, strategy.RollingUpdate.MaxUnavailable)
	}
	if status := d.Status; status.ObservedGeneration >= d.Generation {
		w.Updated = readyAndUpdated(status.Replicas, status.ReadyReplicas, status.UpdatedReplicas)
		w.Failure = failureIn(status.Conditions)
	}
	return w
}

// OfStatefulSet describes a StatefulSet.
func OfStatefulSet(s *appsv1.StatefulSet) Workload {
	w := describe(StatefulSet, s, &s.Spec.Template, ptr.Deref(s.Spec.Replicas, 1))
	rolling := ptr.Deref(s.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	switch partition := ptr.Deref(rolling.Partition, 0); {
	case s.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		w.Manual, w.Caveat = true, caveatOnDelete
	case partition > 0:
		w.Manual, w.Caveat = true, fmt.Sprintf("Its partition is %d, so %d of its %d pods keep the old key until you "+
			"lower it or delete them.", partition, min(partition, w.Pods), w.Pods)
	default:
		w.Caveat = outageCaveat(w.Pods, max(scaled(rolling.MaxUnavailable, w.Pods, false), 1))
	}
	if status := s.Status; status.ObservedGeneration >= s.Generation {
		w.Updated = readyAndUpdated(status.Replicas, status.ReadyReplicas, status.UpdatedReplicas)
		// It creates a pod only once those before it are available.
		if status.Replicas < w.Pods && status.AvailableReplicas == status.Replicas {
			w.Failure = failureMissingPod
		}
	}
	return w
}

// OfDaemonSet describes a DaemonSet.
func OfDaemonSet(d *appsv1.DaemonSet) Workload {
	w := describe(DaemonSet, d, &d.Spec.Template, d.Status.DesiredNumberScheduled)
	switch strategy := d.Spec.UpdateStrategy; {
	case strategy.Type == appsv1.OnDeleteDaemonSetStrategyType:
		w.Manual, w.Caveat = true, caveatOnDelete
	case strategy.RollingUpdate != nil:
		w.Caveat = outageCaveat(w.Pods, scaled(strategy.RollingUpdate.MaxUnavailable, w.Pods, true))
	}
	if status := d.Status; status.ObservedGeneration >= d.Generation {
		w.Updated = readyAndUpdated(status.CurrentNumberScheduled, status.NumberReady, status.UpdatedNumberScheduled)
		if status.CurrentNumberScheduled < w.Pods {
			w.Failure = failureMissingPod
		}
	}
	return w
}

// readyAndUpdated is the least that the counts allow: every pod of an older template may be among the ready ones.
func readyAndUpdated(all, ready, updated int32) int32 { return max(ready-(all-updated), 0) }

// surgeCaveat is for a rolling update that may add pods. If it may add none, it stops one at least.
func surgeCaveat(pods int32, maxSurge, maxUnavailable *intstr.IntOrString) string {
	unavailable := scaled(maxUnavailable, pods, false)
	if maxSurge != nil && scaled(maxSurge, pods, true) == 0 {
		unavailable = max(unavailable, 1)
	}
	return outageCaveat(pods, unavailable)
}

func outageCaveat(pods int32, unavailable int) string {
	switch {
	case pods == 0 || unavailable < int(pods):
		return ""
	case pods == 1:
		return caveatOnlyPod
	}
	return caveatAllPods
}

// scaled resolves a number or percentage of pods. One that is absent or invalid counts as 0.
func scaled(value *intstr.IntOrString, pods int32, roundUp bool) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, int(pods), roundUp)
	return n
}

// refusedPod is the part of a refusal that differs with each try.
var refusedPod = regexp.MustCompile(`^pods "[^"]*" is forbidden: `)

// failureIn reads the conditions of a Deployment, or those of an Argo Rollout, which has the same.
func failureIn(conditions []appsv1.DeploymentCondition) (failure string) {
	for _, c := range conditions {
		switch {
		case c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue:
			return "Kubernetes refuses its pods: " + redact.Text(refusedPod.ReplaceAllString(c.Message, ""))
		case c.Type == appsv1.DeploymentProgressing && c.Reason == "ProgressDeadlineExceeded":
			failure = failureDeadline
		}
	}
	return failure
}

const (
	failureDeadline = "It has passed its progress deadline"
	// A StatefulSet or DaemonSet has no condition for a pod that a quota or an admission rule refuses.
	failureMissingPod = "It lacks a pod that Kubernetes does not create; kubectl describe shows why in its Events"
)
