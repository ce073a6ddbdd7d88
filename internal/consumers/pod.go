package consumers

import (
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/internal/redact"
	"coder-key-operator/internal/timing"
)

// Pod is a pod that reads the key of one Secret.
type Pod struct {
	Name string
	// Owner is the workload that it belongs to, its controller, or the pod itself.
	Owner Ref
	// Annotations has only the Secret's restart annotation.
	Annotations map[string]string
	// ReadAt is when it read the key that it runs on. It is zero if it does not run.
	ReadAt             time.Time
	Ready, Terminating bool
	// Failure says why it does not start.
	Failure string
}

// Running reports whether the pod runs on a key.
func (p Pod) Running() bool { return !p.ReadAt.IsZero() }

func ofPod(pod *corev1.Pod, secretName string) Pod {
	p := Pod{
		Name: pod.Name, Owner: ownerOf(pod), ReadAt: readAt(pod, secretName), Terminating: pod.DeletionTimestamp != nil,
		Ready: conditionOf(pod, corev1.PodReady).Status == corev1.ConditionTrue,
	}
	if name, _ := (Restart{SecretName: secretName}).Annotation(); pod.Annotations[name] != "" {
		p.Annotations = map[string]string{name: pod.Annotations[name]}
	}
	if !p.Ready && !p.Terminating {
		p.Failure = failureOf(pod)
	}
	return p
}

// ownerOf needs no ReplicaSet: one that a workload made has the workload's name, and then the hash in this label.
func ownerOf(pod *corev1.Pod) Ref {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return Ref{"Pod", pod.Name}
	}
	if owner.Kind == "ReplicaSet" {
		if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels["rollouts-pod-template-hash"]); ok {
			return Ref{Rollout, name}
		}
		if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok {
			return Ref{Deployment, name}
		}
	}
	// Whoever makes a pod writes its owner reference, and nothing validates the text.
	return Ref{Kind(redact.Text(owner.Kind)), redact.Text(owner.Name)}
}

// readAt is the earliest start among the containers that read the key. A container that waits will read the key
// afresh. An init container that has finished may have left a copy.
func readAt(pod *corev1.Pod, secretName string) (earliest time.Time) {
	readers := readersIn(&pod.Spec, secretName)
	reads := func(status corev1.ContainerStatus) bool {
		return len(readers) == 0 || slices.Contains(readers, status.Name)
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if running := status.State.Running; running != nil && reads(status) {
			earliest = timing.Earliest(earliest, running.StartedAt.Time)
		}
	}
	for _, status := range pod.Status.InitContainerStatuses {
		if ended := status.State.Terminated; ended != nil && ended.ExitCode == 0 && reads(status) {
			earliest = timing.Earliest(earliest, ended.StartedAt.Time)
		}
	}
	return earliest
}

// readersIn names the containers that have the key in their environment or in a mount.
func readersIn(pod *corev1.PodSpec, secretName string) (names []string) {
	holdsKey := func(mount corev1.VolumeMount) bool {
		return slices.ContainsFunc(pod.Volumes, func(volume corev1.Volume) bool {
			return volume.Name == mount.Name && slices.Contains(secretsInVolume(volume), secretName)
		})
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		if slices.Contains(secretsInEnv(c), secretName) || slices.ContainsFunc(c.VolumeMounts, holdsKey) {
			names = append(names, c.Name)
		}
	}
	return names
}

// failureOf gives the same words through all the states that one fault goes round, and names no pod, since they
// come and go. It never quotes a container's last words, which might hold the key.
func failureOf(pod *corev1.Pod) string {
	if conditionOf(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable {
		return "A new pod fits on no node"
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		var waitsFor string
		if status.State.Waiting != nil {
			waitsFor = status.State.Waiting.Reason
		}
		switch {
		case strings.Contains(waitsFor, "Image"):
			return "A new pod cannot pull the image of container " + status.Name
		case strings.HasPrefix(waitsFor, "CreateContainer"):
			return "A new pod cannot create container " + status.Name
		case status.RestartCount > 0 && !status.Ready:
			return "A new pod keeps crashing in container " + status.Name
		}
	}
	return ""
}

func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}
