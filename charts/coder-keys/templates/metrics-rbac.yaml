{{- /*
Secure metrics need rights that only a ClusterRoleBinding can give, so the namespace-scoped mode leaves this file to a
cluster administrator. The names hold the namespace, because a cluster can have several such releases.
*/}}
{{- if and .Values.metrics.enabled .Values.metrics.secure (not .Values.watchNamespaces) }}
{{- $namespace := .Release.Namespace }}
{{- include "coder-keys.binding" (dict "root" $ "name" (print "coder-keys-metrics-auth:" $namespace) "role" "system:auth-delegator") }}

{{- $reader := print "coder-keys-metrics-reader:" $namespace }}
{{- include "coder-keys.role" (dict "root" $ "name" $reader "rules" (list (dict "nonResourceURLs" (list "/metrics") "verbs" (list "get")))) }}
{{- include "coder-keys.binding" (dict "root" $ "name" $reader "account" "coder-keys-metrics-reader") }}
{{- end }}
