package keysecret

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
)

// applied names what a template has put on a Secret. It is stored under TemplateAnnotation.
type applied struct {
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
}

// isOurs is true for what no template may set or remove. The schema refuses these too.
func isOurs(name string) bool {
	return name == v1alpha1.ManagedByLabel || strings.HasPrefix(name, v1alpha1.GroupVersion.Group+"/")
}

func followsTemplate(secret *corev1.Secret, template *v1alpha1.CoderSecretTemplate) bool {
	if template == nil && secret.Annotations[v1alpha1.TemplateAnnotation] == "" {
		return true
	}
	wanted := &corev1.Secret{}
	wanted.Labels, wanted.Annotations = maps.Clone(secret.Labels), maps.Clone(secret.Annotations)
	applyTemplate(wanted, template)
	return maps.Equal(wanted.Labels, secret.Labels) && maps.Equal(wanted.Annotations, secret.Annotations)
}

// applyTemplate removes what an earlier template had set, and sets what this one has.
func applyTemplate(secret *corev1.Secret, template *v1alpha1.CoderSecretTemplate) {
	var before applied
	// An annotation that someone has spoilt names nothing.
	_ = json.Unmarshal([]byte(secret.Annotations[v1alpha1.TemplateAnnotation]), &before)
	if delete(secret.Annotations, v1alpha1.TemplateAnnotation); template == nil {
		template = &v1alpha1.CoderSecretTemplate{}
	}
	now := applied{
		replace(&secret.Labels, before.Labels, template.Labels),
		replace(&secret.Annotations, before.Annotations, template.Annotations),
	}
	if len(now.Labels)+len(now.Annotations) > 0 {
		names, _ := json.Marshal(now) // Strings always encode.
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, v1alpha1.TemplateAnnotation, string(names))
	}
}

// replace returns the names that it has set.
func replace(values *map[string]string, old []string, wanted map[string]string) []string {
	for _, name := range slices.DeleteFunc(old, isOurs) {
		delete(*values, name)
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(wanted)), isOurs)
	for _, name := range names {
		if *values == nil {
			*values = map[string]string{}
		}
		(*values)[name] = wanted[name]
	}
	return names
}
