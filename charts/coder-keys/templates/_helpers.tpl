{{/*
Names are fixed, whatever the release is called. Two operators must share neither a namespace of their own nor one
that they serve, and with fixed names Helm refuses such a second release.
*/}}

{{- define "coder-keys.selector" -}}
app.kubernetes.io/name: coder-keys
{{- end }}

{{- define "coder-keys.commonLabels" -}}
{{- mergeOverwrite dict ((.Values.global).commonLabels | default dict) (.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{/* The labels of an object. Takes a dict of root, which is $, and, optionally, labels. */}}
{{- define "coder-keys.labels" -}}
{{- $common := include "coder-keys.commonLabels" .root | fromYaml }}
{{- mergeOverwrite $common (.labels | default dict) (include "coder-keys.selector" . | fromYaml) | toYaml }}
{{- end }}

{{/* The metadata of an object. Takes what coder-keys.labels does, name and, optionally, namespace. */}}
{{- define "coder-keys.metadata" -}}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "coder-keys.labels" . | nindent 4 }}
{{- end }}

{{/* The entries of a dict that are not empty. */}}
{{- define "coder-keys.fields" -}}
{{- $fields := list }}
{{- range $name, $value := . }}
{{- if $value }}
{{- $fields = append $fields (dict $name $value | toYaml) }}
{{- end }}
{{- end }}
{{- join "\n" $fields }}
{{- end }}

{{/* The namespaces that the operator serves, as a list. "" stands for the whole cluster. */}}
{{- define "coder-keys.scopes" -}}
{{- with .Values.watchNamespaces }}
{{- append . $.Release.Namespace | uniq | toYaml }}
{{- else }}
{{- list "" | toYaml }}
{{- end }}
{{- end }}

{{- define "coder-keys.image" -}}
{{- $image := .Values.image }}
{{- $name := trim $image.repository }}
{{- with (.Values.global).imageRegistry }}
{{- $name = print (trimSuffix "/" .) "/" (regexReplaceAll `^([^/]*[.:][^/]*|localhost)/` $name "") }}
{{- end }}
{{- if or $image.tag (not $image.digest) }}
{{- $name = print $name ":" ($image.tag | default .Chart.AppVersion) }}
{{- end }}
{{- list $name $image.digest | compact | join "@" }}
{{- end }}

{{/* Parent charts list global pull secrets either by name or as a pod does. */}}
{{- define "coder-keys.imagePullSecrets" -}}
{{- $secrets := .Values.imagePullSecrets | default list }}
{{- range (.Values.global).imagePullSecrets }}
{{- $secrets = append $secrets (kindIs "string" . | ternary (dict "name" .) .) }}
{{- end }}
{{- uniq $secrets | toYaml }}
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
Binds the operator's account to the role of the binding's name and scope. Takes what coder-keys.metadata does and,
optionally, another role, and another account or a group.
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
  {{- if .group }}
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: {{ .group }}
  {{- else }}
  - kind: ServiceAccount
    name: {{ .account | default "coder-keys" }}
    namespace: {{ quote .root.Release.Namespace }}
  {{- end }}
{{- end }}

{{/*
CEL that is true if two maps differ at most in the keys k for which a condition holds. Takes a list of the three.
*/}}
{{- define "coder-keys.sameExcept" -}}
{{- $new := index . 0 }}{{ $old := index . 1 }}{{ $free := index . 2 -}}
{{ $new }}.all(k, {{ $free }} ||
  k in {{ $old }} && {{ $new }}[k] == {{ $old }}[k]) &&
{{ $old }}.all(k, {{ $free }} || k in {{ $new }})
{{- end }}
