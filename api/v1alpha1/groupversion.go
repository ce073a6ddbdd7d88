// Package v1alpha1 defines the coder.com API that coder-keys serves.
//
// +kubebuilder:object:generate=true
// +groupName=coder.com
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The kinds of this API.
const (
	KindKey          = "CoderAIGatewayKey"
	KindControlPlane = "CoderControlPlane"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "coder.com", Version: "v1alpha1"}

// AddToScheme registers both kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&CoderAIGatewayKey{}, &CoderAIGatewayKeyList{},
		&CoderControlPlane{}, &CoderControlPlaneList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// ControllerReference makes an object of this API the controller of a Secret. It does not block the owner's
// deletion: the owner may need the Secret until it has finished.
func ControllerReference(kind string, owner metav1.Object) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: GroupVersion.String(), Kind: kind, Name: owner.GetName(), UID: owner.GetUID(),
		Controller: new(true),
	}
}
