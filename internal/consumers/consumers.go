// Package consumers knows what reads a key's Secret, how a restart is written on it, and how far it has come.
// Only scan.go makes requests, through the Lister that it is given.
package consumers

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
)

// Kind is the kind of a consumer.
type Kind string

// The kinds that are rolled.
const (
	Deployment  Kind = "Deployment"
	StatefulSet Kind = "StatefulSet"
	DaemonSet   Kind = "DaemonSet"
	Rollout     Kind = "Rollout"
)

// Ref names a consumer within its namespace.
type Ref struct {
	Kind Kind
	Name string
}

func (r Ref) String() string { return string(r.Kind) + "/" + r.Name }

// secretsOf names the Secrets from which a pod can read a key, each once.
func secretsOf(pod *corev1.PodSpec) (names []string) {
	for _, volume := range pod.Volumes {
		names = append(names, secretsInVolume(volume)...)
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		names = append(names, secretsInEnv(container)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func secretsInVolume(volume corev1.Volume) (names []string) {
	if volume.Secret != nil && includesKey(volume.Secret.Items) {
		names = append(names, volume.Secret.SecretName)
	}
	if volume.Projected != nil {
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil && includesKey(source.Secret.Items) {
				names = append(names, source.Secret.Name)
			}
		}
	}
	return names
}

// includesKey reports whether a volume's items include the key. No items means all of the Secret.
func includesKey(items []corev1.KeyToPath) bool {
	isKey := func(item corev1.KeyToPath) bool { return item.Key == v1alpha1.KeyData }
	return len(items) == 0 || slices.ContainsFunc(items, isKey)
}

func secretsInEnv(container corev1.Container) (names []string) {
	for _, env := range container.Env {
		if from := env.ValueFrom; from != nil && from.SecretKeyRef != nil && from.SecretKeyRef.Key == v1alpha1.KeyData {
			names = append(names, from.SecretKeyRef.Name)
		}
	}
	for _, source := range container.EnvFrom {
		if source.SecretRef != nil {
			names = append(names, source.SecretRef.Name)
		}
	}
	return names
}
