{{- /* generated/role.yaml has a ClusterRole for the namespaces that the operator serves, and a Role for its own. */}}
{{- $rules := dict }}
{{- range .Files.Get "generated/role.yaml" | splitList "---\n" | compact }}
{{- $role := fromYaml . }}
{{- $granted := list }}
{{- range $role.rules }}
{{- if or $.Values.rollWorkloads (not (or (has "apps" .apiGroups) (has "argoproj.io" .apiGroups) (has "pods" .resources))) }}
{{- $granted = append $granted . }}
{{- end }}
{{- end }}
{{- $_ := set $rules $role.kind $granted }}
{{- end }}
{{- $own := .Release.Namespace -}}

apiVersion: v1
kind: ServiceAccount
{{ include "coder-keys.metadata" (dict "root" $ "name" "coder-keys" "namespace" $own) }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}

{{- $grants := list (dict "name" "coder-keys-own-namespace" "namespace" $own "rules" $rules.Role) }}
{{- range include "coder-keys.scopes" . | fromYamlArray }}
{{- $grants = append $grants (dict "name" "coder-keys" "namespace" . "rules" $rules.ClusterRole) }}
{{- end }}

{{- /* The lease tells a team member's CLI whether the operator is alive. */}}
{{- $lease := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "resourceNames" (list "coder-keys") "verbs" (list "get") }}
{{- $grants = append $grants (dict "name" "coder-keys-lease-reader" "namespace" $own "rules" (list $lease) "group" "system:authenticated") }}

{{- range $grants }}
{{- include "coder-keys.role" (set . "root" $) }}
{{- include "coder-keys.binding" . }}
{{- end }}
