package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CoderControlPlane describes a Coder that already runs, and how the operator logs in to it. It has a connection of
// its own, or is shared one from a source.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=coder
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 238",message="the name may have at most 238 characters, so that <name>-operator-token is a valid Secret name"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.connectionSecretName) || self.spec.connectionSecretName != self.metadata.name + '-operator-token'",message="<name>-operator-token is the Secret that the operator writes; give connectionSecretName another name"
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.status.url`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="User",type=string,JSONPath=`.status.username`
// +kubebuilder:printcolumn:name="Token Expiry",type=string,JSONPath=`.status.tokenExpiryTime`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CoderControlPlane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says how to reach Coder and what the operator may do there.
	// +required
	Spec CoderControlPlaneSpec `json:"spec"`

	// Status describes the connection. It holds no token, and nothing derived from one. With sharedFrom, it shows only
	// the URL, the version, the operator's namespace and the conditions.
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status CoderControlPlaneStatus `json:"status,omitzero"`

	// Undecodable names the stored fields that could not be read, and so are missing here. It is not stored.
	Undecodable string `json:"-"`
}

// CoderControlPlaneList is a list of CoderControlPlane objects.
//
// +kubebuilder:object:root=true
type CoderControlPlaneList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CoderControlPlane `json:"items"`
}

// CoderControlPlaneSpec says how to reach Coder and what the operator may do there.
//
// +kubebuilder:validation:XValidation:rule="has(self.connectionSecretName) != has(self.sharedFrom)",message="set exactly one of connectionSecretName and sharedFrom"
// +kubebuilder:validation:XValidation:rule="!has(self.sharedFrom) || !has(self.shareWith) || self.shareWith.size() == 0",message="only a control plane with a connectionSecretName can be shared; set shareWith on the source"
type CoderControlPlaneSpec struct {
	// ConnectionSecretName is a Secret in this namespace with the data keys "url", "token" (of a Coder Owner) and,
	// for a private certificate authority, "ca.crt". For a proxy it may have "tls.crt", "tls.key" and "headers" (a
	// Name=value per line). The operator reads it and never writes it. The URL is kept there so that editing this
	// object cannot send the token elsewhere.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="must be a Secret name: lower-case letters, digits, '-' and '.', starting and ending with a letter or digit"
	// +optional
	ConnectionSecretName string `json:"connectionSecretName,omitempty"`

	// SharedFrom names a source: a control plane that has the connection, and lists this namespace in shareWith.
	// This control plane then holds nothing secret.
	// +optional
	SharedFrom *CoderControlPlaneSource `json:"sharedFrom,omitempty"`

	// ShareWith lists the namespaces whose control planes may create keys through this one. Taking a namespace out
	// stops its creates, never its revocations or its cleanup.
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +listType=atomic
	// +optional
	ShareWith []string `json:"shareWith,omitempty"`

	// AIGateway says what the operator may do with AI Gateway keys.
	// +kubebuilder:default={}
	// +optional
	AIGateway CoderControlPlaneAIGateway `json:"aiGateway,omitzero"`

	// RenewToken has the operator mint a token of its own and keep replacing it, because Coder ends an Owner's token
	// after 7 days. If false, the supplied token is used as it is, and replacing it is up to you.
	// +kubebuilder:default=true
	// +optional
	RenewToken *bool `json:"renewToken,omitempty"`

	// AllowPlainHTTP permits an http:// URL to any host. Loopback, *.svc and *.svc.cluster.local never need it.
	// +kubebuilder:default=false
	// +optional
	AllowPlainHTTP bool `json:"allowPlainHTTP,omitempty"`
}

// CoderControlPlaneSource names the control plane that another is shared from.
type CoderControlPlaneSource struct {
	// Namespace is the source's namespace, which is usually the operator's.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +required
	Namespace string `json:"namespace"`

	// Name is the source's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="must be the name of a CoderControlPlane: lower-case letters, digits, '-' and '.'"
	// +required
	Name string `json:"name"`
}

// CoderControlPlaneAIGateway says what the operator may do with AI Gateway keys.
type CoderControlPlaneAIGateway struct {
	// AllowKeys lets CoderAIGatewayKey objects in this namespace create keys. Deleting keys is always allowed.
	// +kubebuilder:default=false
	// +optional
	AllowKeys bool `json:"allowKeys,omitempty"`
}

// CoderControlPlaneStatus describes the connection to Coder.
type CoderControlPlaneStatus struct {
	// ObservedGeneration is the latest generation that the operator has processed, or -1 before the first.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// ObservedConnectionVersion is the resourceVersion of the connection Secret that the conditions speak of.
	// +optional
	ObservedConnectionVersion string `json:"observedConnectionVersion,omitempty"`

	// OperatorNamespace is where the operator that serves this control plane has its lease and its tokens.
	// +optional
	OperatorNamespace string `json:"operatorNamespace,omitempty"`

	// URL is the address in use.
	// +optional
	URL string `json:"url,omitempty"`

	// Version is Coder's version.
	// +optional
	Version string `json:"version,omitempty"`

	// DeploymentID identifies the Coder deployment at that address.
	// +optional
	DeploymentID string `json:"deploymentID,omitempty"`

	// Username is the Coder user whose token the operator holds.
	// +optional
	Username string `json:"username,omitempty"`

	// OperatorAccessReady is true while Coder accepts that token as an Owner's.
	// +optional
	OperatorAccessReady bool `json:"operatorAccessReady"`

	// OperatorTokenSecretRef locates the operator's working copy of the token.
	// +optional
	OperatorTokenSecretRef *SecretKeyReference `json:"operatorTokenSecretRef,omitempty"`

	// TokenExpiryTime is when that token expires.
	// +optional
	TokenExpiryTime *metav1.Time `json:"tokenExpiryTime,omitempty"`

	// UntrackedKeys are the oldest 100 keys in Coder that belong to no CoderAIGatewayKey which this operator sees.
	// The operator leaves them alone.
	// +listType=atomic
	// +optional
	UntrackedKeys []CoderUntrackedKey `json:"untrackedKeys,omitempty"`

	// UntrackedKeyCount is the number of such keys.
	// +optional
	UntrackedKeyCount int32 `json:"untrackedKeyCount,omitempty"`

	// UntrackedTokens are the oldest 100 unexpired tokens of the Coder user that an operator minted, and that no
	// control plane here holds. The operator leaves them alone, and looks for them once an hour.
	// +listType=atomic
	// +optional
	UntrackedTokens []CoderUntrackedToken `json:"untrackedTokens,omitempty"`

	// DeletionStartTime is no longer set: a control plane in deletion waits for nothing.
	// +optional
	DeletionStartTime *metav1.Time `json:"deletionStartTime,omitempty"`

	// Conditions are Ready, Reconciling and Stalled.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SecretKeyReference locates a value in a Secret.
type SecretKeyReference struct {
	// Namespace is the operator's.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is the name of the Secret.
	Name string `json:"name"`
	// Key is the data key.
	Key string `json:"key"`
}

// CoderUntrackedKey describes a key in Coder that no object tracks.
type CoderUntrackedKey struct {
	// ID is Coder's ID for the key, not the key.
	ID string `json:"id"`
	// Name is the key's name in Coder.
	Name string `json:"name"`
	// CreatedAt is when Coder created the key.
	// +optional
	CreatedAt metav1.Time `json:"createdAt,omitzero"`
	// EverUsed is true if a gateway has connected with the key.
	// +optional
	EverUsed bool `json:"everUsed,omitempty"`
	// Use says whether a gateway is connected with the key.
	// +optional
	Use KeyUse `json:"use,omitempty"`
	// LastUsedAt is the key's last heartbeat. It is set only while the key is Unused, so that use costs no write.
	// +optional
	LastUsedAt *metav1.Time `json:"lastUsedAt,omitempty"`
}

// CoderUntrackedToken describes a minted token that no control plane here holds.
type CoderUntrackedToken struct {
	// Name is the token's name in Coder.
	Name string `json:"name"`
	// ExpiresAt is when it stops working.
	ExpiresAt metav1.Time `json:"expiresAt"`
}
