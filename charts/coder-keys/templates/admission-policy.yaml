{{- /*
RBAC cannot say "only this annotation" or "only our Secrets", so this policy does. It is cluster-wide, so the
namespace-scoped mode leaves this file to a cluster administrator, and its name holds the namespace.
Defaults are spelt out, so that Argo CD and Flux find the stored object equal to this one.
*/}}
{{- if and .Values.admissionPolicy.enabled (not .Values.watchNamespaces) }}
{{- $name := .Values.anyNamespace | ternary "coder-keys" (print "coder-keys." .Release.Namespace) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "coder-keys.metadata" (dict "root" $ "name" $name) }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [secrets]
        operations: [CREATE, UPDATE, DELETE]
        scope: Namespaced
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets]
        operations: [UPDATE]
        scope: Namespaced
      - apiGroups: [argoproj.io]
        apiVersions: ["*"]
        resources: [rollouts]
        operations: [UPDATE]
        scope: Namespaced
  matchConditions:
    - name: is-the-operator
      {{- if .Values.anyNamespace }}
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:coder-keys$')
      {{- else }}
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:coder-keys'
      {{- end }}
  variables:
    - name: isSecret
      expression: request.resource.resource == 'secrets'

    # A Secret that exists is judged as it was, so that the operator can let go of its own but claim no other.
    - name: secret
      expression: "dyn(request.operation == 'CREATE' ? object : oldObject)"
    - name: isOursOrHandedOver
      expression: |-
        variables.secret.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'coder-keys' ||
        variables.secret.metadata.?labels[?'coder.com/operator-token'].hasValue() ||
        variables.secret.metadata.?annotations[?'coder.com/retained-by'].hasValue() ||
        variables.secret.metadata.?annotations[?'coder.com/adopt-by'].hasValue() ||
        variables.secret.metadata.?finalizers.orValue([]).exists(f, f == 'coder.com/control-plane-cleanup') ||
        variables.secret.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) &&
          o.apiVersion.startsWith('coder.com/') && o.kind in ['CoderAIGatewayKey', 'CoderControlPlane'])

    {{- range $age, $object := dict "new" "dyn(object)" "old" "dyn(oldObject)" }}
    - {name: {{ $age }}Metadata, expression: "{{ $object }}.metadata"}
    - {name: {{ $age }}Spec, expression: "{{ $object }}.spec"}
    - {name: {{ $age }}Template, expression: "variables.{{ $age }}Spec.?template.orValue({})"}
    - {name: {{ $age }}PodMetadata, expression: "variables.{{ $age }}Template.?metadata.orValue({})"}
    - {name: {{ $age }}PodAnnotations, expression: "variables.{{ $age }}PodMetadata.?annotations.orValue({})"}
    - name: {{ $age }}OwnFields
      expression: variables.{{ $age }}Metadata.?managedFields.orValue([]).filter(e, e.?manager.orValue('') == 'coder-keys')
    - name: {{ $age }}OtherFields
      expression: variables.{{ $age }}Metadata.?managedFields.orValue([]).filter(e, e.?manager.orValue('') != 'coder-keys')
    {{- end }}
    - name: differsOnlyInRestarts
      expression: |-
        {{- range $i, $level := list
          (list "Metadata" "k in ['managedFields', 'generation', 'resourceVersion']")
          (list "Spec" "k == 'template'")
          (list "Template" "k == 'metadata'")
          (list "PodMetadata" "k == 'annotations'")
          (list "PodAnnotations" "k.startsWith('restart.coder.com/')") }}
        {{- if $i }} &&{{ end }}
        {{- include "coder-keys.sameExcept" (list (print "variables.new" (first .)) (print "variables.old" (first .)) (last .)) | nindent 8 }}
        {{- end }}

    # This policy sees a workload after mutating admission, which may have changed more than the operator asked for.
    # The API server notes in managedFields what the request itself changed, before that. What it adds or changes joins
    # its manager's entry, unless there are so many entries that they get merged. What it removes leaves other entries,
    # and so does a restart annotation that another manager had written, as a restore does.
    - name: askedOnlyForRestarts
      expression: |-
        dyn(request.options).?fieldManager.orValue('') == 'coder-keys' &&
        size(variables.newOwnFields) == 1 && size(variables.newOtherFields) < 9 &&
        variables.newOwnFields != variables.oldOwnFields &&
        variables.newOwnFields.all(e, e.fieldsV1.all(a, a == 'f:spec' &&
          e.fieldsV1[a].all(b, b == 'f:template' &&
            e.fieldsV1[a][b].all(c, c == 'f:metadata' &&
              e.fieldsV1[a][b][c].all(d, d == '.' || d == 'f:annotations' &&
                e.fieldsV1[a][b][c][d].all(k, k == '.' || k.startsWith('f:restart.coder.com/'))))))) &&
        (variables.newOtherFields == variables.oldOtherFields || variables.oldOtherFields.exists(e,
          e.?fieldsV1[?'f:spec'][?'f:template'][?'f:metadata'][?'f:annotations'].orValue({}).exists(k,
            k.startsWith('f:restart.coder.com/'))))
  validations:
    - expression: "!variables.isSecret || variables.secret.type == 'Opaque'"
      message: coder-keys may write only Secrets of type Opaque
      reason: Forbidden
    - expression: "!variables.isSecret || variables.isOursOrHandedOver"
      message: coder-keys may write only its own Secrets, and those handed to it with the annotation coder.com/adopt-by
      reason: Forbidden
    - expression: variables.isSecret || variables.differsOnlyInRestarts || variables.askedOnlyForRestarts
      message: coder-keys may change only a workload's pod-template annotations that start with restart.coder.com/
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "coder-keys.metadata" (dict "root" $ "name" $name) }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
