// Package record defines the cleanup record: a ConfigMap in the operator's namespace that names keys
// which are still to be deleted after their object has let go of them.
package record

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
)

const (
	version = 1
	dataKey = "record.json"
)

// Record is a job for any control plane that reaches the same Coder.
type Record struct {
	// Object is the namespace/name of the CoderAIGatewayKey.
	Object string        `json:"object"`
	Owner  keyname.Owner `json:"owner"`
	// URL is empty only if it was lost with the object's status.
	URL          string `json:"url,omitempty"`
	DeploymentID string `json:"deploymentID"`
	// ControlPlane is the namespace/name of the one that was connected at URL. If it moves, the record follows.
	ControlPlane string `json:"controlPlane,omitempty"`
	// KeyNames are the keys known to exist, for people to read. Covers decides what is deleted,
	// because an uncertain create may have left a key that nobody has seen yet.
	KeyNames []string `json:"keyNames,omitempty"`
	// BelowSerial, if set, limits the record to lower serials: the object lives on and may come back to this Coder.
	BelowSerial *int64 `json:"belowSerial,omitempty"`
	// RetainedKeyNames are left to the user.
	RetainedKeyNames []string `json:"retainedKeyNames,omitempty"`
	// KeepUntil is the latest time at which an uncertain create can land.
	KeepUntil time.Time `json:"keepUntil,omitzero"`
	// Deadline is set if the keys were replaced by a move to another Coder. Until then, one in use is left alone,
	// unless its object has condemned it since.
	Deadline time.Time `json:"deadline,omitzero"`
}

type stored struct {
	Version int `json:"version"`
	Record
}

// Covers reports whether the record orders the deletion of the named key.
func (r Record) Covers(name string) bool {
	serial, ours := r.Owner.Serial(name)
	return ours && (r.BelowSerial == nil || serial < *r.BelowSerial) && !slices.Contains(r.RetainedKeyNames, name)
}

// HasJobOf reports whether two records of one object cover the same serials in the same Coder.
func (r Record) HasJobOf(other *Record) bool {
	return r.URL == other.URL && r.DeploymentID == other.DeploymentID && ptr.Equal(r.BelowSerial, other.BelowSerial)
}

// ObjectName names the object, which may be gone.
func (r Record) ObjectName() types.NamespacedName {
	namespace, name, _ := strings.Cut(r.Object, "/")
	return types.NamespacedName{Namespace: namespace, Name: name}
}

// Namespace is that of the object.
func (r Record) Namespace() string { return r.ObjectName().Namespace }

// IsFor reports whether the record's keys are in the given Coder. A copy of a Coder's database has the same
// deployment ID, so the URL must match too.
func (r Record) IsFor(url, deploymentID string) bool {
	return r.DeploymentID == deploymentID && (r.URL == url || r.URL == "")
}

// ConfigMap returns the stored form. It is named after its content, so writing it again after a crash is harmless.
func (r Record) ConfigMap(namespace string) (*corev1.ConfigMap, error) {
	data, err := json.MarshalIndent(stored{version, r}, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("encoding cleanup record: %w", err)
	}
	sum := sha256.Sum256(data)
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace,
			Name:      fmt.Sprintf("cleanup-%s-%x", r.Owner, sum[:5]),
			Labels: map[string]string{
				v1alpha1.ManagedByLabel: v1alpha1.Manager, v1alpha1.CleanupRecordLabel: "true",
			},
		},
		Immutable: new(true),
		Data:      map[string]string{dataKey: string(data)},
	}, nil
}

// Parse reads a stored record.
func Parse(configMap *corev1.ConfigMap) (Record, error) {
	var s stored
	if err := json.Unmarshal([]byte(configMap.Data[dataKey]), &s); err != nil {
		return Record{}, fmt.Errorf("reading %s: %w", dataKey, err)
	}
	if s.Version != version {
		return Record{}, fmt.Errorf("the record has format %d, and this release reads format %d", s.Version, version)
	}
	if _, _, ok := keyname.Parse(s.Owner.Name(0)); !ok || s.DeploymentID == "" {
		return Record{}, errors.New("the record lacks a valid owner or deploymentID")
	}
	return s.Record, nil
}
