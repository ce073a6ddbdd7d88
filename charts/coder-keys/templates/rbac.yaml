{{- /* generated/role.yaml has a ClusterRole for the namespaces that the operator serves, and a Role for its own. */}}
{{- $rules := dict }}
{{- range .Files.Get "generated/role.yaml" | splitList "---\n" | compact }}
{{- $role := fromYaml . }}
{{- $granted := list }}
{{- range $role.rules }}
{{- if or $.Values.rollWorkloads (not (has "apps" .apiGroups)) }}
{{- $granted = append $granted . }}
{{- end }}
{{- end }}
{{- $_ := set $rules $role.kind $granted }}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
{{ include "coder-keys.metadata" (dict "name" "coder-keys" "namespace" .Release.Namespace) }}

{{- $grants := list (dict "name" "coder-keys-own-namespace" "namespace" .Release.Namespace "rules" $rules.Role) }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- $grants = append $grants (dict "name" "coder-keys" "namespace" . "rules" $rules.ClusterRole) }}
{{- end }}
{{- range $grants }}
{{- include "coder-keys.role" . }}
{{- include "coder-keys.binding" (set . "accountNamespace" $.Release.Namespace) }}
{{- end }}
