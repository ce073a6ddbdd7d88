package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CoderAIGatewayKeyStatus records an object's keys and every deadline, so that a restart moves none.
// Only the operator writes it, as a whole.
//
// +structType=atomic
type CoderAIGatewayKeyStatus struct {
	// ObservedGeneration is the latest generation that the operator has processed, or -1 before the first.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// AppliedGeneration is the latest generation for which nothing was left to do.
	// +optional
	AppliedGeneration int64 `json:"appliedGeneration,omitempty"`

	// NextSerial is the serial that the next create request will use. It only grows, so no key name is used twice.
	// +optional
	NextSerial int64 `json:"nextSerial,omitempty"`

	// LastCreateAttemptTime is when the latest create request was sent. Orphans are deleted no sooner than the
	// settle window, 5 minutes, after it.
	// +optional
	LastCreateAttemptTime *metav1.Time `json:"lastCreateAttemptTime,omitempty"`

	// PendingKey marks a create request that may be in flight, or may have landed in Coder.
	// It is stored before each request and cleared afterwards.
	// +optional
	PendingKey *CoderAIGatewayKeyPending `json:"pendingKey,omitempty"`

	// CurrentKey is the key in the Secret.
	// +optional
	CurrentKey *CoderAIGatewayKeyCurrent `json:"currentKey,omitempty"`

	// RetiringKeys have been replaced, and are still to be deleted in Coder.
	// +listType=atomic
	// +optional
	RetiringKeys []CoderAIGatewayKeyRetiring `json:"retiringKeys,omitempty"`

	// LastHandledTrigger is the latest value of spec.rotation.trigger that a new key has served.
	// +optional
	LastHandledTrigger string `json:"lastHandledTrigger,omitempty"`

	// NextRotationTime is when the next scheduled rotation starts, with the window taken into account.
	// +optional
	NextRotationTime *metav1.Time `json:"nextRotationTime,omitempty"`

	// ConsecutiveIssueFailures counts the create requests with an uncertain outcome, and the failed Secret writes,
	// since a key last reached the Secret.
	// +optional
	ConsecutiveIssueFailures int32 `json:"consecutiveIssueFailures,omitempty"`

	// LastDriftReissueTime is when a key was last issued because the Secret had lost the current one.
	// +optional
	LastDriftReissueTime *metav1.Time `json:"lastDriftReissueTime,omitempty"`

	// KillSwitchGeneration is the generation in which the current key was found deleted in Coder.
	// No key is created until the kill switch is lifted. 0 means that it is off.
	// +optional
	KillSwitchGeneration int64 `json:"killSwitchGeneration,omitempty"`

	// KillSwitch holds the rotation fields as they were when the kill switch was pulled. A new trigger, or a change to
	// one of the others, lifts it.
	// +optional
	KillSwitch *CoderAIGatewayKeyKillSwitch `json:"killSwitch,omitempty"`

	// AnswerMismatchGeneration is the generation in which Coder's answer to a create did not match the request.
	// No key is created until the spec changes. 0 means no mismatch.
	// +optional
	AnswerMismatchGeneration int64 `json:"answerMismatchGeneration,omitempty"`

	// DeploymentChangedGeneration is the generation in which the control plane was found to reach another Coder
	// deployment, or a new URL that lacks the current key. A spec change accepts that deployment. 0 means no change.
	// +optional
	DeploymentChangedGeneration int64 `json:"deploymentChangedGeneration,omitempty"`

	// DeploymentID identifies the Coder deployment in which this object creates its keys.
	// +optional
	DeploymentID string `json:"deploymentID,omitempty"`

	// URL is where that deployment was last reached.
	// +optional
	URL string `json:"url,omitempty"`

	// FormerDeployments may still hold keys of this object. Each goes to a cleanup record once its keys are replaced
	// and past their grace period.
	// +listType=atomic
	// +optional
	FormerDeployments []CoderFormerDeployment `json:"formerDeployments,omitempty"`

	// LastUncertainCreateTime is when a create last ended with its outcome unknown. Its key may appear for a day.
	// +optional
	LastUncertainCreateTime *metav1.Time `json:"lastUncertainCreateTime,omitempty"`

	// Retry says why the latest attempt to issue a key failed, and when the next is due.
	// +optional
	Retry *CoderAIGatewayKeyRetry `json:"retry,omitempty"`

	// RevokedBelowSerial is the serial below which every key is revoked. It only grows.
	// +optional
	RevokedBelowSerial int64 `json:"revokedBelowSerial,omitempty"`

	// LastHandledRevocation is the latest spec.rotation.revokeBelowSerial that was more than a million above
	// nextSerial. Such a value revokes the keys issued so far, once.
	// +optional
	LastHandledRevocation int64 `json:"lastHandledRevocation,omitempty"`

	// SuspendedAt is when the operator first saw spec.suspend set.
	// +optional
	SuspendedAt *metav1.Time `json:"suspendedAt,omitempty"`

	// SweptBelowSerial is the value of nextSerial when orphans were last deleted. It tells an orphan that the
	// operator deleted from a key that a person revoked.
	// +optional
	SweptBelowSerial int64 `json:"sweptBelowSerial,omitempty"`

	// ConsumerRestart tracks the restart of the workloads that use the Secret, for the current key.
	// +optional
	ConsumerRestart *CoderAIGatewayKeyRestart `json:"consumerRestart,omitempty"`

	// Consumers are the workloads and other pods that read the Secret, as last seen on their way to the current key.
	// +listType=atomic
	// +optional
	Consumers []CoderConsumer `json:"consumers,omitempty"`

	// HandedOverKey is the key that the Secret held when a person handed it to this object.
	// The operator deletes it only if it is also among inheritedKeys.
	// +optional
	HandedOverKey *CoderAIGatewayKeyHandedOver `json:"handedOverKey,omitempty"`

	// InheritedKeys were given to this object by the Secret's annotation coder.com/retire-old-key. Each is deleted
	// after a grace period, once it is unused, and never at a deadline. One that is gone sooner stays until then.
	// +listType=atomic
	// +optional
	InheritedKeys []CoderAIGatewayKeyInherited `json:"inheritedKeys,omitempty"`

	// History describes the last 100 keys that reached the Secret, oldest first.
	// +listType=atomic
	// +optional
	History []CoderAIGatewayKeyHistoryEntry `json:"history,omitempty"`

	// DeletionStartTime is when the operator first tried to delete this object's keys.
	// +optional
	DeletionStartTime *metav1.Time `json:"deletionStartTime,omitempty"`

	// Conditions are Ready, Reconciling and Stalled.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// CoderAIGatewayKeyPending is the marker that is stored before each create request.
type CoderAIGatewayKeyPending struct {
	// Serial is the serial of the requested key.
	Serial int64 `json:"serial"`
	// Name is the name of the requested key in Coder.
	Name string `json:"name"`
	// CreateAttemptTime is when this marker was stored.
	CreateAttemptTime metav1.Time `json:"createAttemptTime"`
	// Trigger is the value of spec.rotation.trigger that the key serves.
	// +optional
	Trigger string `json:"trigger,omitempty"`
	// Cause says why the key is needed.
	// +optional
	Cause IssueCause `json:"cause,omitempty"`
}

// IssueCause says why a key is issued: FirstKey, Handover, Revocation, DeploymentChange, Trigger, Drift or Schedule.
type IssueCause string

// The causes of an issue.
const (
	CauseFirstKey         IssueCause = "FirstKey"
	CauseHandover         IssueCause = "Handover"
	CauseRevocation       IssueCause = "Revocation"
	CauseDeploymentChange IssueCause = "DeploymentChange"
	CauseTrigger          IssueCause = "Trigger"
	CauseDrift            IssueCause = "Drift"
	CauseSchedule         IssueCause = "Schedule"
)

// CoderAIGatewayKeyIdentity names a key without revealing it.
type CoderAIGatewayKeyIdentity struct {
	// Serial counts the object's create requests, from 0.
	Serial int64 `json:"serial"`
	// ID is Coder's ID for the key, not the key.
	ID string `json:"id"`
	// Name is the key's name in Coder.
	Name string `json:"name"`
	// DeploymentID identifies the Coder deployment that has the key.
	// +optional
	DeploymentID string `json:"deploymentID,omitempty"`
}

// CoderAIGatewayKeyCurrent records the key in the Secret.
type CoderAIGatewayKeyCurrent struct {
	CoderAIGatewayKeyIdentity `json:",inline"`
	// IssuedAt is when the key was written to the Secret.
	IssuedAt metav1.Time `json:"issuedAt"`
	// This is true once Coder is known to have the key no more, for whatever cause.
	// +optional
	Gone bool `json:"revoked,omitempty"`
	// Use says whether a gateway is connected with the key.
	// +optional
	Use KeyUse `json:"use,omitempty"`
}

// CoderAIGatewayKeyRetiring records a replaced key that is still to be deleted in Coder.
type CoderAIGatewayKeyRetiring struct {
	CoderAIGatewayKeyIdentity `json:",inline"`
	// ReplacedAt is when a newer key took its place in the Secret. Its grace period starts then.
	ReplacedAt metav1.Time `json:"replacedAt"`
	// Warned is true once an Event has said that the key is still in use after its grace period.
	// +optional
	Warned bool `json:"warned,omitempty"`
	// Use says whether a gateway is connected with the key.
	// +optional
	Use KeyUse `json:"use,omitempty"`
	// RolledAt is when the consumers were first rolled away from the key. Its deadline is a grace period later at
	// least.
	// +optional
	RolledAt *metav1.Time `json:"rolledAt,omitempty"`
	// ResumedAt is when a suspension last ended. The key's deadline is a grace period later at least.
	// +optional
	ResumedAt *metav1.Time `json:"resumedAt,omitempty"`
}

// KeyUse is what a key's heartbeat in Coder shows: NeverUsed, InUse, Unused (for 3 minutes at least), or Gone.
// It is empty while that is not known.
type KeyUse string

// The uses of a key.
const (
	UseNever  KeyUse = "NeverUsed"
	UseInUse  KeyUse = "InUse"
	UseUnused KeyUse = "Unused"
	UseGone   KeyUse = "Gone"
)

// CoderAIGatewayKeyKillSwitch describes a pulled kill switch.
type CoderAIGatewayKeyKillSwitch struct {
	// IntervalSeconds is that of spec.rotation.
	IntervalSeconds int64 `json:"intervalSeconds"`
	// GracePeriodSeconds is that of spec.rotation.
	GracePeriodSeconds int64 `json:"gracePeriodSeconds"`
	// ConsumerWaitSeconds is that of spec.rotation.
	ConsumerWaitSeconds int64 `json:"consumerWaitSeconds"`
	// Trigger is that of spec.rotation.
	// +optional
	Trigger string `json:"trigger,omitempty"`
	// RolledBack is true if Coder has listed keys of this object that are newer than its status, as it does after
	// the cluster has been restored.
	// +optional
	RolledBack bool `json:"rolledBack,omitempty"`
}

// CoderAIGatewayKeyInherited records a key that a person has handed over for deletion.
type CoderAIGatewayKeyInherited struct {
	// ID is Coder's ID for the key, not the key.
	ID string `json:"id"`
	// Name is the key's name in Coder.
	Name string `json:"name"`
	// InheritedAt is when the key's grace period started.
	InheritedAt metav1.Time `json:"inheritedAt"`
	// Use says whether a gateway is connected with the key.
	// +optional
	Use KeyUse `json:"use,omitempty"`
}

// CoderAIGatewayKeyHistoryEntry is the life of one key.
type CoderAIGatewayKeyHistoryEntry struct {
	// Name is the key's name in Coder.
	Name string `json:"name"`
	// IssuedAt is when the key was written to the Secret. It is absent if status lost that.
	// +optional
	IssuedAt *metav1.Time `json:"issuedAt,omitempty"`
	// Cause says why the key was issued. It is empty if status lost that, or predates the history.
	// +optional
	Cause IssueCause `json:"cause,omitempty"`
	// Trigger is the first 64 characters of the value that spec.rotation.trigger had then.
	// +optional
	Trigger string `json:"trigger,omitempty"`
	// ReplacedAt is when a newer key took its place in the Secret.
	// +optional
	ReplacedAt *metav1.Time `json:"replacedAt,omitempty"`
	// EndedAt is when the key was found to be gone from Coder.
	// +optional
	EndedAt *metav1.Time `json:"endedAt,omitempty"`
	// End says how the key ended.
	// +optional
	End KeyEnd `json:"end,omitempty"`
}

// KeyEnd says how a key ended: Unused, InUseAtDeadline, Revoked, DeletedInCoder, or LeftToRecord.
type KeyEnd string

// The ends of a key.
const (
	EndUnused          KeyEnd = "Unused"
	EndInUseAtDeadline KeyEnd = "InUseAtDeadline"
	EndRevoked         KeyEnd = "Revoked"
	EndDeletedInCoder  KeyEnd = "DeletedInCoder"
	EndLeftToRecord    KeyEnd = "LeftToRecord"
)

// CoderAIGatewayKeyRetry describes a failed attempt to issue a key.
type CoderAIGatewayKeyRetry struct {
	// Time is the earliest time of the next attempt.
	Time metav1.MicroTime `json:"time"`
	// Generation is the generation of the failed attempt. A newer one retries at once.
	Generation int64 `json:"generation"`
	// Refusals counts the attempts in a row that certainly created nothing.
	// +optional
	Refusals int32 `json:"refusals,omitempty"`
	// Reason is the condition reason until the next attempt.
	Reason Reason `json:"reason"`
	// Message says what went wrong.
	Message string `json:"message"`
	// Attempt is the marker of the failed attempt, in case its key turns out to be in the Secret after all.
	// +optional
	Attempt *CoderAIGatewayKeyPending `json:"attempt,omitempty"`
}

// CoderAIGatewayKeyRestart tracks a restart of the workloads that use the Secret.
type CoderAIGatewayKeyRestart struct {
	// Round is 1 for the restart that follows a new key, and 2 for the one that follows when a replaced key is still
	// in use after its grace period.
	Round int32 `json:"round"`
	// Finished is true when the round has dealt with every workload.
	// +optional
	Finished bool `json:"finished,omitempty"`
	// Restarted lists the workloads, as Kind/name, that the round has rolled.
	// +listType=atomic
	// +optional
	Restarted []string `json:"restarted,omitempty"`
	// Refusals say what the API server did not let the round list or roll. There may then be more consumers than
	// status shows.
	// +listType=atomic
	// +optional
	Refusals []string `json:"refusals,omitempty"`
}

// CoderAIGatewayKeyHandedOver names a key that is not the operator's. It is empty if Coder did not know the value.
type CoderAIGatewayKeyHandedOver struct {
	// ID is Coder's ID for the key, not the key.
	// +optional
	ID string `json:"id,omitempty"`
	// Name is the key's name in Coder.
	// +optional
	Name string `json:"name,omitempty"`
	// Use says whether a gateway is connected with the key.
	// +optional
	Use KeyUse `json:"use,omitempty"`
	// DeploymentID identifies the Coder deployment that has the key.
	// +optional
	DeploymentID string `json:"deploymentID,omitempty"`
	// Inherited is true once the key has been put among inheritedKeys.
	// +optional
	Inherited bool `json:"inherited,omitempty"`
}

// CoderFormerDeployment is a Coder deployment that an object has moved away from.
type CoderFormerDeployment struct {
	// DeploymentID identifies the deployment.
	DeploymentID string `json:"deploymentID"`
	// URL is where it was last reached.
	// +optional
	URL string `json:"url,omitempty"`
	// BelowSerial is above the serial of every key that was requested there.
	BelowSerial int64 `json:"belowSerial"`
}
