package cli

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestGitOpsWarning(t *testing.T) {
	const (
		theField     = `{"f:spec":{"f:rotation":{"f:trigger":{}}}}`
		otherFields  = `{"f:spec":{"f:secretName":{},"f:rotation":{"f:intervalSeconds":{}}}}`
		apply        = metav1.ManagedFieldsOperationApply
		update       = metav1.ManagedFieldsOperationUpdate
		argoTracking = "argocd.argoproj.io/tracking-id"
		lastApplied  = corev1.LastAppliedConfigAnnotation
		manifest     = `{"spec":{"rotation":{"trigger":"a"}}}`
	)
	type pairs = map[string]string
	type entries = []metav1.ManagedFieldsEntry
	entry := func(manager string, op metav1.ManagedFieldsOperationType, fields string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, Operation: op, FieldsV1: metav1.NewFieldsV1(fields)}
	}
	fluxLabels := pairs{"kustomize.toolkit.fluxcd.io/name": "apps"}

	for name, c := range map[string]struct {
		managed             entries
		labels, annotations pairs
		want                string
	}{
		"a person's kubectl apply undoes nothing by itself": {
			managed: entries{entry("kubectl", apply, theField)}, annotations: pairs{lastApplied: manifest},
		},
		"Flux owns the field": {
			managed: entries{entry("kustomize-controller", apply, theField)}, want: "Flux owns",
		},
		"Argo CD owns the field": {
			managed: entries{entry("argocd-controller", update, theField)}, want: "Argo CD owns",
		},
		"Helm owns the field": {managed: entries{entry("helm", update, theField)}, want: "Helm owns"},
		"an unknown tool applies it": {
			managed: entries{entry("Terraform", apply, theField)}, want: "Terraform owns",
		},
		"Flux owns only other fields": {
			managed: entries{entry("kustomize-controller", apply, otherFields)}, labels: fluxLabels,
		},
		"only labels tell of Flux":      {labels: fluxLabels, want: "Flux manages"},
		"only annotations tell of Helm": {annotations: pairs{"meta.helm.sh/release-name": "gw"}, want: "Helm manages"},
		"Argo CD installs a chart": {
			labels: pairs{"app.kubernetes.io/managed-by": "Helm"}, annotations: pairs{argoTracking: "x"},
			want: "Argo CD manages",
		},
		"an earlier run took the field from Flux, or added it": {
			managed: entries{entry("kustomize-controller", apply, otherFields), entry(fieldManager, update, theField)},
			labels:  fluxLabels, want: "Flux manages",
		},
		"an earlier run took the field, and Argo CD's manifest has it": {
			managed:     entries{entry(fieldManager, update, theField)},
			annotations: pairs{argoTracking: "x", lastApplied: manifest}, want: "Argo CD owns",
		},
		"Argo CD's manifest lacks the field": {
			managed:     entries{entry(fieldManager, update, theField)},
			annotations: pairs{argoTracking: "x", lastApplied: `{"spec":{"rotation":null}}`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			object := &metav1.ObjectMeta{ManagedFields: c.managed, Labels: c.labels, Annotations: c.annotations}
			got := gitOpsWarning(object, triggerField, "gw")
			if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
