{{- /*
A key object that is created with its finalizer saves the operator a write. Where this policy is absent or fails, the
operator adds the finalizer itself, so a plain helm template, which knows no cluster, loses nothing by leaving it out.
Invariant: it exists only beside an operator that serves every namespace, or some deletion would wait for nobody.
*/}}
{{- $apiVersion := "" }}
{{- range list "admissionregistration.k8s.io/v1beta1" "admissionregistration.k8s.io/v1" }}
{{- if $.Capabilities.APIVersions.Has (print . "/MutatingAdmissionPolicy") }}
{{- $apiVersion = . }}
{{- end }}
{{- end }}
{{- $scoped := or .Values.watchNamespaces (contains "--watch-namespaces" (toString .Values.extraArgs)) }}
{{- if and .Values.finalizerPolicy.enabled $apiVersion (not $scoped) (gt (int .Values.replicas) 0) -}}
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicy
{{ include "coder-keys.metadata" (dict "root" $ "name" "coder-keys") }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [coder.com]
        apiVersions: [v1alpha1]
        resources: [coderaigatewaykeys]
        operations: [CREATE]
        scope: Namespaced
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: "Object{metadata: Object.metadata{finalizers: ['coder.com/ai-gateway-key-cleanup']}}"
---
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicyBinding
{{ include "coder-keys.metadata" (dict "root" $ "name" "coder-keys") }}
spec:
  policyName: coder-keys
{{- end }}
