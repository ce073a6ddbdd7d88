package presence

import (
	"bytes"
	"encoding/json"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"coder-key-operator/api/v1alpha1"
)

const (
	// LeaseName is the name of the operator's Lease, in its own namespace.
	LeaseName = v1alpha1.Manager
	// annotation holds a signed description.
	annotation = "coder.com/operator"
	// takeover is how long a standby may need to take a lease that has run out.
	takeover = 10 * time.Second
)

// signed names its holder, because an older release that takes the lease leaves the annotation as it is.
type signed struct {
	Holder string `json:"holder"`
	Description
}

// Describe puts the description of a lease's holder on it. A released lease keeps that of its last holder.
func Describe(lease *coordinationv1.Lease, description Description) {
	if holder := ptr.Deref(lease.Spec.HolderIdentity, ""); holder != "" {
		encoded, _ := json.Marshal(signed{holder, description}) // Strings always encode.
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotation, string(encoded))
	}
}

// Read says what a lease means at a time on the API server's clock.
func Read(lease *coordinationv1.Lease, now time.Time) Operator {
	o := Operator{Namespace: lease.Namespace, LastSeen: lastRenewal(lease)}
	o.Silence = max(now.Sub(o.LastSeen), 0)
	holder := ptr.Deref(lease.Spec.HolderIdentity, "")
	term := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	o.Running = holder != "" && o.Silence <= term+takeover
	var said signed
	if json.Unmarshal([]byte(lease.Annotations[annotation]), &said) == nil && (holder == "" || holder == said.Holder) {
		o.Description = &said.Description
	}
	return o
}

// lastRenewal is the holder's word, unless the API server stamped that write with an earlier time:
// a node whose clock runs ahead must not look alive after its death.
func lastRenewal(lease *coordinationv1.Lease) time.Time {
	renewed := ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime(lease.CreationTimestamp)).Time
	for _, write := range lease.ManagedFields {
		renews := write.FieldsV1 != nil && bytes.Contains(write.FieldsV1.GetRawBytes(), []byte(`"f:renewTime"`))
		if renews && write.Time != nil && write.Time.Time.Before(renewed) {
			renewed = write.Time.Time
		}
	}
	return renewed
}
