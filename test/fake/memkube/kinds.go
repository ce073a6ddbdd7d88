package memkube

import (
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

// Kind is a kind of object.
type Kind int

// The kinds. Those before Workloads are watched.
const (
	Keys Kind = iota
	ControlPlanes
	Secrets
	Records
	Workloads
	Pods
	kinds
)

func (k Kind) String() string {
	return [...]string{"key", "control plane", "Secret", "record", "workload", "pod"}[k]
}

func (k Kind) resource() schema.GroupResource { return schema.GroupResource{Resource: k.String()} }

// KindOf returns an object's kind.
func KindOf(object client.Object) Kind {
	switch object.(type) {
	case *v1alpha1.CoderAIGatewayKey:
		return Keys
	case *v1alpha1.CoderControlPlane:
		return ControlPlanes
	case *corev1.Secret:
		return Secrets
	case *corev1.ConfigMap:
		return Records
	case *appsv1.Deployment:
		return Workloads
	case *corev1.Pod:
		return Pods
	}
	panic(fmt.Sprintf("memkube does not hold %T", object))
}

func specOf(object client.Object) any {
	switch o := object.(type) {
	case *v1alpha1.CoderAIGatewayKey:
		return &o.Spec
	case *v1alpha1.CoderControlPlane:
		return &o.Spec
	case *appsv1.Deployment:
		return &o.Spec
	}
	return nil
}

func copyStatus(from, to client.Object) {
	switch to := to.(type) {
	case *v1alpha1.CoderAIGatewayKey:
		to.Status = As[*v1alpha1.CoderAIGatewayKey](from).Status
	case *v1alpha1.CoderControlPlane:
		to.Status = As[*v1alpha1.CoderControlPlane](from).Status
	}
}

// reencodeStatus takes from a status what JSON does not carry, such as the fraction of a second.
func reencodeStatus(object client.Object) error {
	switch o := object.(type) {
	case *v1alpha1.CoderAIGatewayKey:
		return reencode(&o.Status)
	case *v1alpha1.CoderControlPlane:
		return reencode(&o.Status)
	}
	return nil
}

func reencode[T any](value *T) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	*value = *new(T)
	return json.Unmarshal(encoded, value)
}

// As returns an object as a T, and nil for nil or another type.
func As[T client.Object](object client.Object) T {
	typed, _ := object.(T)
	return typed
}

// Clone returns a deep copy.
func Clone[T client.Object](object T) T {
	clone, _ := object.DeepCopyObject().(T)
	return clone
}
