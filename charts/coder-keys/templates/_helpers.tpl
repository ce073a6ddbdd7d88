{{/*
Names are fixed, whatever the release is called. Two operators must share neither a namespace of their own nor one
that they serve, and with fixed names Helm refuses such a second release.
*/}}

{{- define "coder-keys.selector" -}}
app.kubernetes.io/name: coder-keys
{{- end }}

{{/* The metadata of an object. Takes a dict of name and, optionally, namespace and labels. */}}
{{- define "coder-keys.metadata" -}}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- merge (include "coder-keys.selector" . | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
{{- end }}

{{- define "coder-keys.image" -}}
{{- $repository := trim .Values.image.repository }}
{{- if not $repository }}
{{- fail "set image.repository to where you pushed the image: no public image exists (see docs/install.md)" }}
{{- else if regexMatch "://|@|:[^/]*$" $repository }}
{{- fail "image.repository takes no scheme, tag or digest: give HOST/PATH, and put the rest in image.tag or image.digest" }}
{{- else if regexMatch `^/|//|/$|\s` $repository }}
{{- fail "image.repository has a stray slash or space: give HOST/PATH" }}
{{- else if .Values.image.digest }}
{{- printf "%s@%s" $repository .Values.image.digest }}
{{- else }}
{{- printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- end }}
{{- end }}

{{/* A ClusterRole, or a Role if there is a namespace. Takes what coder-keys.metadata does, and rules. */}}
{{- define "coder-keys.role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}Role
{{ include "coder-keys.metadata" . }}
rules:
  {{- toYaml .rules | nindent 2 }}
{{- end }}

{{/*
Binds a service account to the role of the binding's name and scope. Takes what coder-keys.metadata does,
accountNamespace and, optionally, another account than the operator's or another role.
*/}}
{{- define "coder-keys.binding" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "coder-keys.metadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .role | default .name }}
subjects:
  - kind: ServiceAccount
    name: {{ .account | default "coder-keys" }}
    namespace: {{ quote .accountNamespace }}
{{- end }}
