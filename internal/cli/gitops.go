package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	argoCD = "Argo CD"
	flux   = "Flux"
	helm   = "Helm"
)

// gitOpsWarning says which tool would undo a change to the field, such as "spec.suspend". It is empty if none would.
// The subject is what it calls the object.
func gitOpsWarning(object metav1.Object, field, subject string) string {
	const owned = "%s owns %s of %s, and would undo this change when it next applies its manifest; " +
		"change the manifest too."
	marked, markedIsListed, overwritten := markingTool(object), false, false
	for _, entry := range object.GetManagedFields() {
		owns := entry.FieldsV1 != nil && hasField(entry.FieldsV1.GetRawBytes(), "f:", field)
		tool := managingTool(entry)
		if tool != "" && owns {
			return fmt.Sprintf(owned, tool, field, subject)
		}
		markedIsListed = markedIsListed || tool == marked
		overwritten = overwritten || owns && entry.Manager == fieldManager
	}

	// An earlier change by hand took the field out of managedFields, but a client-side apply also keeps the manifest.
	manifest, hasManifest := object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	switch {
	case marked == "":
		return ""
	case hasField([]byte(manifest), "", field):
		return fmt.Sprintf(owned, marked, field, subject)
	case hasManifest, markedIsListed && !overwritten:
		return ""
	default:
		return fmt.Sprintf("%s manages %s; if its manifest sets %s, it would undo this change.", marked, subject, field)
	}
}

// managingTool names the tool behind a field manager, if it is one that applies manifests again and again.
func managingTool(entry metav1.ManagedFieldsEntry) string {
	switch manager := entry.Manager; {
	case strings.HasPrefix(manager, "argocd"):
		return argoCD
	case manager == "kustomize-controller", manager == "helm-controller":
		return flux
	case manager == "helm":
		return helm
	case manager == fieldManager, strings.HasPrefix(manager, "kubectl"):
		return ""
	case entry.Operation == metav1.ManagedFieldsOperationApply:
		return manager
	default:
		return ""
	}
}

// markingTool names the tool whose labels or annotations the object carries. Helm comes last, because the other
// two install charts.
func markingTool(object metav1.Object) string {
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	switch {
	case annotations["argocd.argoproj.io/tracking-id"] != "", labels["argocd.argoproj.io/instance"] != "":
		return argoCD
	case labels["kustomize.toolkit.fluxcd.io/name"] != "", labels["helm.toolkit.fluxcd.io/name"] != "":
		return flux
	case annotations["meta.helm.sh/release-name"] != "", labels["app.kubernetes.io/managed-by"] == helm:
		return helm
	default:
		return ""
	}
}

// hasField reports whether a JSON document has the dotted path, with prefix before each step.
// A manifest may also set a Secret's data through stringData.
func hasField(document []byte, prefix, path string) bool {
	var fields map[string]any
	if json.Unmarshal(document, &fields) != nil {
		return false
	}
	paths := []string{path, strings.Replace(path, "data.", "stringData.", 1)}
	return slices.ContainsFunc(paths, func(path string) bool {
		steps := strings.Split(prefix+strings.ReplaceAll(path, ".", "."+prefix), ".")
		_, found, _ := unstructured.NestedFieldNoCopy(fields, steps...) // An error means that a step is no object.
		return found
	})
}

func (s *session) warnOfGitOps(object metav1.Object, field string) {
	if warning := gitOpsWarning(object, field, object.GetName()); warning != "" {
		s.warnf("%s", warning)
	}
}
