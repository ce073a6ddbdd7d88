package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// The API server fills in every default. These accessors repeat them for objects that have not passed through it.

// Interval is the time between scheduled rotations, or 0 for none.
func (r CoderAIGatewayKeyRotationSpec) Interval() time.Duration {
	return seconds(r.IntervalSeconds, 30*24*time.Hour)
}

// GracePeriod is how long a replaced key stays valid at least.
func (r CoderAIGatewayKeyRotationSpec) GracePeriod() time.Duration {
	return seconds(r.GracePeriodSeconds, time.Hour)
}

// GraceEnd is the earliest time at which a retiring key is deleted.
func (r CoderAIGatewayKeyRotationSpec) GraceEnd(key CoderAIGatewayKeyRetiring) time.Time {
	return key.ReplacedAt.Add(r.GracePeriod())
}

// ConsumerWait is how much longer a replaced key stays valid while it is in use.
func (r CoderAIGatewayKeyRotationSpec) ConsumerWait() time.Duration {
	return seconds(r.ConsumerWaitSeconds, 24*time.Hour)
}

// Deadline is the time at which a retiring key is deleted even if it is in use.
// Invariant (P1): that is never within a grace period of its consumers' roll, or of a resume.
func (r CoderAIGatewayKeyRotationSpec) Deadline(key CoderAIGatewayKeyRetiring) time.Time {
	deadline := r.GraceEnd(key).Add(r.ConsumerWait())
	for _, start := range []*metav1.Time{key.RolledAt, key.ResumedAt} {
		if start != nil && start.Add(r.GracePeriod()).After(deadline) {
			deadline = start.Add(r.GracePeriod())
		}
	}
	return deadline
}

// RestartsConsumers reports whether a replaced key rolls the workloads that use the Secret.
func (s CoderAIGatewayKeySpec) RestartsConsumers() bool { return ptr.Deref(s.RestartConsumers, true) }

// RenewsToken reports whether the operator mints its own token.
func (s CoderControlPlaneSpec) RenewsToken() bool { return ptr.Deref(s.RenewToken, true) }

// TokenSecretName is the name that a control plane reserves in its own namespace. Its token lies there only if that
// namespace is the operator's, or until the token has moved from where an earlier release kept it.
func (c *CoderControlPlane) TokenSecretName() string { return c.Name + TokenSecretSuffix }

func seconds(value *int64, fallback time.Duration) time.Duration {
	if value == nil {
		return fallback
	}
	return time.Duration(*value) * time.Second
}

// Identity returns the part that a current and a retiring key share.
func (k CoderAIGatewayKeyIdentity) Identity() CoderAIGatewayKeyIdentity { return k }
