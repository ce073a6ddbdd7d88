{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "coder-keys.metadata" (dict "root" $ "name" "coder-keys" "namespace" .Release.Namespace) }}
spec:
  podSelector:
    matchLabels:
      {{- include "coder-keys.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  {{- /* The probes need no rule: no policy shuts a pod off from its own node. */}}
  {{- if .Values.metrics.enabled }}
  ingress:
    - ports:
        - {port: 8443, protocol: TCP}
      {{- with $policy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  {{- end }}
  {{- with $policy.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
