package v1alpha1

// Finalizers.
const (
	// KeyFinalizer holds a CoderAIGatewayKey until its keys are gone or a cleanup record names them.
	KeyFinalizer = "coder.com/ai-gateway-key-cleanup"
	// ControlPlaneFinalizer holds a CoderControlPlane until it has let go of its token.
	ControlPlaneFinalizer = "coder.com/control-plane-cleanup"
)

// Labels.
const (
	// ManagedByLabel, with the value Manager, marks all that the operator writes and watches.
	ManagedByLabel = "app.kubernetes.io/managed-by"
	// Manager is also the operator's field manager.
	Manager = "coder-keys"
	// OperatorTokenLabel marks a token Secret as the operator's. A restore may drop an owner reference, but keeps a
	// label.
	OperatorTokenLabel = "coder.com/operator-token"
	// CleanupRecordLabel marks a ConfigMap as a cleanup record.
	CleanupRecordLabel = "coder.com/cleanup-record"
)

// Annotations of a key's Secret. They let the operator rebuild a lost status.
const (
	KeyIDAnnotation      = "coder.com/ai-gateway-key-id"
	KeyNameAnnotation    = "coder.com/ai-gateway-key-name"
	KeyDigestAnnotation  = "coder.com/ai-gateway-key-digest"
	KeyTriggerAnnotation = "coder.com/ai-gateway-key-trigger"
	DeploymentAnnotation = "coder.com/deployment-id"
	// FenceAnnotation changes before an orphan is deleted, so that a late write of that key conflicts.
	FenceAnnotation = "coder.com/ai-gateway-key-fence"
	// RetainedByAnnotation stands in for the owner reference under deletionPolicy Retain,
	// because foreground deletion removes dependents before any finalizer can release them.
	RetainedByAnnotation = "coder.com/retained-by"
	// TemplateAnnotation names what came from spec.secretTemplate, so that what leaves the template leaves the Secret.
	TemplateAnnotation = "coder.com/secret-template"
)

// Annotations by which a person hands a Secret over.
const (
	// AdoptByAnnotation names the key object that may take over a Secret which has no controller.
	AdoptByAnnotation = "coder.com/adopt-by"
	// RetireOldKeyAnnotation, if "true", also hands over the key that the Secret holds.
	RetireOldKeyAnnotation = "coder.com/retire-old-key"
)

// Annotations by which the operator marks that consent as spent. A person removes one to consent anew.
const (
	// AdoptBySpentAnnotation holds NAME/UID of the key object that took the Secret over.
	AdoptBySpentAnnotation = "coder.com/adopt-by-spent"
	// RetireOldKeySpentAnnotation holds Coder's ID for the key that was meant, or "none".
	RetireOldKeySpentAnnotation = "coder.com/retire-old-key-spent"
)

// Data keys.
const (
	// KeyData holds the gateway key in a key's Secret.
	KeyData = "key"
	// URLData, TokenData and CAData make up a connection Secret and a token Secret.
	URLData   = "url"
	TokenData = "token"
	CAData    = "ca.crt"
	// CertData and CertKeyData hold a client certificate, and HeadersData a Name=value per line.
	CertData    = "tls.crt"
	CertKeyData = "tls.key"
	HeadersData = "headers"
)

// TokenSecretSuffix follows a control plane's name in the name of its token Secret.
const TokenSecretSuffix = "-operator-token"
