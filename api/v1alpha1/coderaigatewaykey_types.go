package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CoderAIGatewayKey keeps a Coder AI Gateway key in a Secret, rotates it, and revokes it when the object is deleted.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=gatewaykey;gatewaykeys,categories=coder
// +kubebuilder:printcolumn:name="Secret",type=string,JSONPath=`.spec.secretName`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Key Age",type=date,JSONPath=`.status.currentKey.issuedAt`
// +kubebuilder:printcolumn:name="Next Rotation",type=string,JSONPath=`.status.nextRotationTime`
// +kubebuilder:printcolumn:name="Serial",type=integer,JSONPath=`.status.currentKey.serial`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CoderAIGatewayKey struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says where the key goes and when it is replaced.
	// +required
	Spec CoderAIGatewayKeySpec `json:"spec"`

	// Status records the object's keys and deadlines. It holds no key, and nothing derived from one.
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status CoderAIGatewayKeyStatus `json:"status,omitzero"`

	// Undecodable names the stored fields that could not be read, and so are missing here. It is not stored.
	Undecodable string `json:"-"`
}

// CoderAIGatewayKeyList is a list of CoderAIGatewayKey objects.
//
// +kubebuilder:object:root=true
type CoderAIGatewayKeyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CoderAIGatewayKey `json:"items"`
}

// CoderAIGatewayKeySpec says where the key goes and when it is replaced.
type CoderAIGatewayKeySpec struct {
	// ControlPlaneRef names the CoderControlPlane, in this namespace, whose token creates and deletes the keys.
	// That control plane must set spec.aiGateway.allowKeys. Immutable.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="controlPlaneRef is immutable; delete and re-create the object to use another control plane"
	// +required
	ControlPlaneRef CoderControlPlaneReference `json:"controlPlaneRef"`

	// SecretName is the Secret, in this namespace, that gets the key under the data key "key". The operator creates
	// and owns it, and leaves alone an existing Secret that this object does not own. Immutable.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="must be a Secret name: lower-case letters, digits, '-' and '.', starting and ending with a letter or digit"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="secretName is immutable; delete and re-create the object to move the key to another Secret"
	// +required
	SecretName string `json:"secretName"`

	// Rotation says when the key is replaced and how long the replaced key stays valid.
	// +kubebuilder:default={}
	// +optional
	Rotation CoderAIGatewayKeyRotationSpec `json:"rotation,omitzero"`

	// Suspend stops the operator from creating and retiring keys. Deleting the object and
	// rotation.revokeBelowSerial still work.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// RestartConsumers rolls the Deployments, StatefulSets, DaemonSets and Argo Rollouts that read the key whenever it
	// is replaced. A gateway reads its key only at start, so turn this off only if something else restarts them.
	// +kubebuilder:default=true
	// +optional
	RestartConsumers *bool `json:"restartConsumers,omitempty"`

	// DeletionPolicy says what deleting this object does. Revoke deletes all its keys at once.
	// Retain leaves the Secret and the current key to you, and a replaced key that you put back in the Secret. It
	// deletes the rest.
	// +kubebuilder:default=Revoke
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// SecretTemplate holds labels and annotations that the operator keeps on the Secret.
	// +optional
	SecretTemplate *CoderSecretTemplate `json:"secretTemplate,omitempty"`
}

// CoderSecretTemplate is metadata for a key's Secret. It cannot override the operator's own.
type CoderSecretTemplate struct {
	// Labels are kept on the Secret: up to 64.
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && k.indexOf('/') <= 253)",message="each key must be a name of up to 63 letters, digits, '-', '_' and '.', after an optional prefix such as example.com/"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !k.startsWith('coder.com/') && k != 'app.kubernetes.io/managed-by')",message="app.kubernetes.io/managed-by and keys that start with coder.com/ are the operator's own"
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations are kept on the Secret: up to 64, with values of 16,384 characters in all.
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && k.indexOf('/') <= 253)",message="each key must be a name of up to 63 letters, digits, '-', '_' and '.', after an optional prefix such as example.com/"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !k.startsWith('coder.com/'))",message="keys that start with coder.com/ are the operator's own"
	// +kubebuilder:validation:XValidation:rule="self.map(k, self[k].size()).sum() <= 16384",message="the values may have 16384 characters in all"
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// DeletionPolicy says what happens to the current key when its object is deleted.
// +kubebuilder:validation:Enum=Revoke;Retain
type DeletionPolicy string

// The deletion policies.
const (
	DeletionPolicyRevoke DeletionPolicy = "Revoke"
	DeletionPolicyRetain DeletionPolicy = "Retain"
)

// CoderControlPlaneReference names a CoderControlPlane in the same namespace.
type CoderControlPlaneReference struct {
	// Name is the name of the CoderControlPlane.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="must be the name of a CoderControlPlane in this namespace: lower-case letters, digits, '-' and '.'"
	// +required
	Name string `json:"name"`
}

// CoderAIGatewayKeyRotationSpec says when the key is replaced and how long the replaced key stays valid.
//
// +kubebuilder:validation:XValidation:rule="!has(self.intervalSeconds) || !has(self.gracePeriodSeconds) || self.intervalSeconds == 0 || self.gracePeriodSeconds < self.intervalSeconds",message="gracePeriodSeconds must be shorter than intervalSeconds"
type CoderAIGatewayKeyRotationSpec struct {
	// IntervalSeconds is how long a key stays in the Secret before a scheduled rotation replaces it: from 1 day to
	// 365 days, or 0 for no schedule. Coder never expires a key, so the default is 30 days.
	// +kubebuilder:default=2592000
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=31536000
	// +kubebuilder:validation:XValidation:rule="self == 0 || self >= 86400",message="must be 0 (no scheduled rotation) or between 86400 (1 day) and 31536000 (365 days)"
	// +optional
	IntervalSeconds *int64 `json:"intervalSeconds,omitempty"`

	// GracePeriodSeconds is how long a replaced key stays valid at least, for its consumers to load the new one:
	// from 10 minutes to 7 days. The default is 1 hour.
	// +kubebuilder:default=3600
	// +kubebuilder:validation:Minimum=600
	// +kubebuilder:validation:Maximum=604800
	// +optional
	GracePeriodSeconds *int64 `json:"gracePeriodSeconds,omitempty"`

	// ConsumerWaitSeconds is how much longer than the grace period a replaced key stays valid while Coder reports it
	// in use: up to 7 days, and 1 day by default. Then the key is deleted, and gateways still on it exit and come
	// back with the Secret's key. With 0 it is deleted as the grace period ends.
	// +kubebuilder:default=86400
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=604800
	// +optional
	ConsumerWaitSeconds *int64 `json:"consumerWaitSeconds,omitempty"`

	// Trigger rotates the key once whenever it takes a new, non-empty value. The value that the object is created
	// with rotates nothing.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Trigger string `json:"trigger,omitempty"`

	// RevokeBelowSerial deletes every key with a lower serial now, with no grace period, also under suspend. Use it
	// for a stolen key. If that includes the current key, the operator tries to replace it first and deletes it
	// either way. Lowering the value undoes nothing. A value more than a million above status.nextSerial revokes the
	// keys issued so far, once.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=9007199254740991
	// +optional
	RevokeBelowSerial int64 `json:"revokeBelowSerial,omitempty"`

	// Window defers scheduled rotations to its next opening. Triggers, repairs and revocations ignore it.
	// +optional
	Window *CoderAIGatewayKeyRotationWindow `json:"window,omitempty"`
}

// CoderAIGatewayKeyRotationWindow is a recurring span of time in which scheduled rotations may start.
type CoderAIGatewayKeyRotationWindow struct {
	// Schedule says when the window opens, as a cron line of five fields. "0 9 * * TUE" is each Tuesday at 09:00.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	// +required
	Schedule string `json:"schedule"`

	// TimeZone is the IANA name of the schedule's time zone, such as Europe/Berlin.
	// +kubebuilder:default=UTC
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`

	// DurationSeconds is how long the window stays open: from 1 minute to 7 days. The default is 1 hour.
	// +kubebuilder:default=3600
	// +kubebuilder:validation:Minimum=60
	// +kubebuilder:validation:Maximum=604800
	// +optional
	DurationSeconds int64 `json:"durationSeconds,omitempty"`
}
