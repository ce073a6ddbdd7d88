{{- /* The CRDs are templates, because Helm never upgrades those in a crds folder. */}}
{{- if .Values.crds.install }}

{{- /* For each CRD, a spec field that coder-k8s's CRD of the same name lacks. */}}
{{- $ourField := dict "CoderAIGatewayKey" "restartConsumers" "CoderControlPlane" "connectionSecretName" }}

{{- /* Deleting a CRD deletes its objects, which revokes their keys. So Helm, Argo CD and Flux must all keep them. */}}
{{- $keep := dict
  "helm.sh/resource-policy" "keep"
  "argocd.argoproj.io/sync-options" "Delete=false,Prune=false"
  "kustomize.toolkit.fluxcd.io/prune" "disabled" }}

{{- range $path, $_ := .Files.Glob "generated/coder.com_*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- with lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $fields := first .spec.versions | dig "schema" "openAPIV3Schema" "properties" "spec" "properties" dict }}
{{- if not (hasKey $fields (get $ourField $crd.spec.names.kind)) }}
{{- fail (printf "the CRD %s belongs to another operator, most likely coder-k8s, and replacing it would break that operator's objects: install coder-keys in another cluster, or remove coder-k8s and its CRDs first" $crd.metadata.name) }}
{{- end }}
{{- end }}
{{- $_ := merge $crd.metadata.annotations $keep }}
{{- with omit (include "coder-keys.commonLabels" $ | fromYaml) "app.kubernetes.io/name" }}
{{- $_ := set $crd.metadata "labels" . }}
{{- end }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
