// Package consumers knows which workloads use a Secret, and how a restart is written on them.
package consumers

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"coder-key-operator/internal/keyname"
)

// Kind is a kind of workload, in apps/v1, that can be rolled.
type Kind string

// The kinds that are rolled.
const (
	Deployment  Kind = "Deployment"
	StatefulSet Kind = "StatefulSet"
	DaemonSet   Kind = "DaemonSet"
)

// Kinds lists them.
var Kinds = []Kind{Deployment, StatefulSet, DaemonSet}

// Workload is what a restart needs to know of a consumer.
type Workload struct {
	Kind            Kind
	Namespace, Name string
	ResourceVersion string
	// Secrets are those that its pods use.
	Secrets []string
	// Annotations are those of its pod template.
	Annotations map[string]string
	// Manual is true if a changed template replaces no pod until a person acts.
	Manual bool
}

// Describe reduces a workload to a Workload.
func Describe(kind Kind, object metav1.Object, template *corev1.PodTemplateSpec) Workload {
	return Workload{
		Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), ResourceVersion: object.GetResourceVersion(),
		Secrets: secretsOf(&template.Spec), Annotations: template.Annotations,
	}
}

// Uses reports whether the workload's pods use the named Secret.
func (w Workload) Uses(secretName string) bool { return slices.Contains(w.Secrets, secretName) }

func (w Workload) String() string { return string(w.Kind) + "/" + w.Name }

func secretsOf(pod *corev1.PodSpec) (names []string) {
	for _, volume := range pod.Volumes {
		if volume.Secret != nil {
			names = append(names, volume.Secret.SecretName)
		}
		if volume.Projected != nil {
			for _, source := range volume.Projected.Sources {
				if source.Secret != nil {
					names = append(names, source.Secret.Name)
				}
			}
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, env := range container.Env {
			if env.ValueFrom != nil && env.ValueFrom.SecretKeyRef != nil {
				names = append(names, env.ValueFrom.SecretKeyRef.Name)
			}
		}
		for _, source := range container.EnvFrom {
			if source.SecretRef != nil {
				names = append(names, source.SecretRef.Name)
			}
		}
	}
	return names
}

// Restart is one round of restarts for one key.
type Restart struct {
	SecretName string
	KeyName    string
	// Again is true for the second round.
	Again bool
}

const againSuffix = "/again"

// Annotation is the pod-template annotation that rolls a workload. Each Secret has its own,
// so that two objects with one consumer do not undo each other's.
func (r Restart) Annotation() (name, value string) {
	name, value = r.SecretName, r.KeyName
	if len(name) > validation.LabelValueMaxLength {
		sum := sha256.Sum256([]byte(name))
		name = fmt.Sprintf("%.46s-%x", name, sum[:8])
	}
	if r.Again {
		value += againSuffix
	}
	return "restart.coder.com/" + name, value
}

// DoneFor reports whether a workload already carries this restart or a later one.
func (r Restart) DoneFor(workload Workload) bool {
	name, _ := r.Annotation()
	keyName, again := strings.CutSuffix(workload.Annotations[name], againSuffix)
	owner, serial, _ := keyname.Parse(r.KeyName)
	carried, ours := owner.Serial(keyName)
	return ours && (carried > serial || (carried == serial && (again || !r.Again)))
}
