{{- $metrics := .Values.metrics }}
{{- $namespace := .Release.Namespace }}

{{- if $metrics.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "coder-keys.metadata" (dict "root" $ "name" "coder-keys" "namespace" $namespace "labels" $metrics.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "coder-keys.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      path: /metrics
      interval: {{ $metrics.serviceMonitor.interval }}
      scheme: {{ $metrics.secure | ternary "https" "http" }}
      {{- if $metrics.secure }}
      # Each replica signs its own certificate, so it is sent a token that is good for nothing but metrics.
      tlsConfig:
        insecureSkipVerify: true
      authorization:
        credentials:
          name: coder-keys-metrics-reader
          key: token
---
apiVersion: v1
kind: ServiceAccount
{{ include "coder-keys.metadata" (dict "root" $ "name" "coder-keys-metrics-reader" "namespace" $namespace) }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
{{ include "coder-keys.metadata" (dict "root" $ "name" "coder-keys-metrics-reader" "namespace" $namespace) }}
  annotations:
    kubernetes.io/service-account.name: coder-keys-metrics-reader
type: kubernetes.io/service-account-token
      {{- end }}
{{- end }}

{{- if $metrics.prometheusRule.enabled }}
{{- $rules := .Files.Get "monitoring/alerts.yaml" }}
{{- $rules = replace "> 90 * 86400" (printf "> %d * 86400" (int $metrics.prometheusRule.maxKeyAgeDays)) $rules }}
{{- /* Releases can share a Prometheus, so each sees only its own series, and its alerts say whose they are. */}}
{{- if not .Values.anyNamespace }}
{{- $rules = replace `job="coder-keys"` (printf `job="coder-keys", namespace=%q` $namespace) $rules }}
{{- $rules = replace "severity:" (printf "namespace: %q\n          severity:" $namespace) $rules }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "coder-keys.metadata" (dict "root" $ "name" "coder-keys" "namespace" $namespace "labels" $metrics.prometheusRule.labels) }}
spec:
  {{- fromYaml $rules | toYaml | nindent 2 }}
{{- end }}

{{- if $metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "coder-keys.metadata" (dict "root" $ "name" "coder-keys-dashboard" "namespace" $namespace "labels" $metrics.dashboard.labels) }}
data:
  coder-keys.json: |
    {{- .Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
