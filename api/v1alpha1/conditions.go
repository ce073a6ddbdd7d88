package v1alpha1

// Condition types. Both kinds always carry all three, with one reason and message between them.
const (
	ConditionReady       = "Ready"
	ConditionReconciling = "Reconciling"
	ConditionStalled     = "Stalled"
)

// Reason says why an object is in its state.
type Reason string

// Reasons under which neither Reconciling nor Stalled is True.
const (
	ReasonReady                 Reason = "Ready"
	ReasonWaitingForGracePeriod Reason = "WaitingForGracePeriod"
	ReasonWaitingForConsumers   Reason = "WaitingForConsumers"
	ReasonDeletingOrphans       Reason = "DeletingOrphans"
	ReasonSuspended             Reason = "Suspended"
)

// Reasons under which Reconciling is True: the state can end by itself.
const (
	ReasonIssuingKey             Reason = "IssuingKey"
	ReasonRotationBlocked        Reason = "RotationBlocked"
	ReasonQueued                 Reason = "Queued"
	ReasonRevocationPending      Reason = "RevocationPending"
	ReasonDeletingKeys           Reason = "DeletingKeys"
	ReasonControlPlaneNotReady   Reason = "ControlPlaneNotReady"
	ReasonOperatorAccessNotReady Reason = "OperatorAccessNotReady"
	ReasonCoderUnavailable       Reason = "CoderUnavailable"

	// Of a control plane only.

	ReasonConnectionSecretMissing Reason = "ConnectionSecretMissing"
	ReasonNotShared               Reason = "NotShared"
)

// Reasons under which Stalled is True: a person has to act.
const (
	ReasonNotAllowed             Reason = "NotAllowed"
	ReasonLicenseRequired        Reason = "LicenseRequired"
	ReasonCoderRejected          Reason = "CoderRejected"
	ReasonNotSupported           Reason = "NotSupported"
	ReasonSecretNotOwned         Reason = "SecretNotOwned"
	ReasonSecretNameReserved     Reason = "SecretNameReserved"
	ReasonSecretWriteRejected    Reason = "SecretWriteRejected"
	ReasonSecretConflict         Reason = "SecretConflict"
	ReasonIssueFailing           Reason = "IssueFailing"
	ReasonRolloutStuck           Reason = "RolloutStuck"
	ReasonInvalidWindow          Reason = "InvalidWindow"
	ReasonKeyDeletedExternally   Reason = "KeyDeletedExternally"
	ReasonCoderAnswerMismatch    Reason = "CoderAnswerMismatch"
	ReasonCoderDeploymentChanged Reason = "CoderDeploymentChanged"

	// Of a control plane only.

	ReasonInvalidConnection    Reason = "InvalidConnection"
	ReasonUntrustedCertificate Reason = "UntrustedCertificate"
	ReasonRedirected           Reason = "Redirected"
	ReasonNotCoder             Reason = "NotCoder"
	ReasonTokenRejected        Reason = "TokenRejected"
	ReasonNotOwner             Reason = "NotOwner"
	ReasonTokenTooNarrow       Reason = "TokenTooNarrow"
	ReasonProxyRefused         Reason = "ProxyRefused"
	ReasonGatewayDisabled      Reason = "GatewayDisabled"
)

// Condition returns the condition that is True under this reason: Reconciling, Stalled, or "" for neither.
func (r Reason) Condition() string {
	switch r {
	case ReasonReady, ReasonWaitingForGracePeriod, ReasonWaitingForConsumers, ReasonDeletingOrphans, ReasonSuspended:
		return ""
	case ReasonIssuingKey, ReasonRotationBlocked, ReasonDeletingKeys, ReasonControlPlaneNotReady,
		ReasonQueued, ReasonRevocationPending, ReasonOperatorAccessNotReady, ReasonCoderUnavailable,
		ReasonConnectionSecretMissing, ReasonNotShared:
		return ConditionReconciling
	default:
		return ConditionStalled
	}
}
