package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CoderConsumer is a workload, or the owner of other pods, that reads the key.
type CoderConsumer struct {
	// Kind is Deployment, StatefulSet, DaemonSet or Rollout. For other pods it is their owner's kind, or Pod.
	Kind string `json:"kind"`
	// Name is the consumer's name in this namespace.
	Name string `json:"name"`
	// State says how far the consumer has come.
	State ConsumerState `json:"state"`
	// Message says why the consumer is Stuck or Manual, or what else a person should know, such as that the roll
	// interrupts it.
	// +optional
	Message string `json:"message,omitempty"`
	// Pods is how many pods the consumer should have.
	// +optional
	Pods int32 `json:"pods,omitempty"`
	// UpdatedPods is how many are ready on the current key.
	// +optional
	UpdatedPods int32 `json:"updatedPods,omitempty"`
	// OldPods names the first 10 running pods that may still have an older key.
	// +listType=atomic
	// +optional
	OldPods []string `json:"oldPods,omitempty"`
	// OldPodCount is the number of such pods.
	// +optional
	OldPodCount int32 `json:"oldPodCount,omitempty"`
	// LastProgressTime is when the rollout was last seen to start or to move.
	// +optional
	LastProgressTime *metav1.Time `json:"lastProgressTime,omitempty"`
	// FailingSince is when the rollout was first seen to report a failure. A minute later it is Stuck.
	// +optional
	FailingSince *metav1.Time `json:"failingSince,omitempty"`
}

// ConsumerState says how far a consumer has come: Pending (not rolled yet), Rolling, Stuck, Manual (it moves only when
// a person acts) or Done.
type ConsumerState string

// The states of a consumer.
const (
	ConsumerPending ConsumerState = "Pending"
	ConsumerRolling ConsumerState = "Rolling"
	ConsumerStuck   ConsumerState = "Stuck"
	ConsumerManual  ConsumerState = "Manual"
	ConsumerDone    ConsumerState = "Done"
)

// String returns Kind/name.
func (c CoderConsumer) String() string { return c.Kind + "/" + c.Name }
