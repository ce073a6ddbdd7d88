{{- if .Values.metrics.enabled -}}
apiVersion: v1
kind: Service
{{ include "coder-keys.metadata" (dict "root" $ "name" "coder-keys" "namespace" .Release.Namespace) }}
spec:
  selector:
    {{- include "coder-keys.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8443
      targetPort: metrics
{{- end }}
