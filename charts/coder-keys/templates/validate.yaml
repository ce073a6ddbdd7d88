{{- /* Refuses the values that the schema cannot, above all those that would have no effect. It renders nothing. */}}
{{- $values := .Values }}

{{- if not (hasKey $values "admissionPolicy") }}
{{- fail "the values lack this chart's defaults: upgrade with --reset-then-reuse-values in place of --reuse-values" }}
{{- end }}

{{- if eq (toString $values.enabled) "false" }}
{{- fail "enabled=false has no effect by itself: in the parent's Chart.yaml, give this dependency \"condition: coder-keys.enabled\"" }}
{{- end }}
{{- range omit ($values.global | default dict) "imageRegistry" "imagePullSecrets" "commonLabels" | keys }}
{{- if $.Chart.IsRoot }}
{{- fail (printf "global.%s has no effect: this chart reads only imageRegistry, imagePullSecrets and commonLabels there" .) }}
{{- end }}
{{- end }}

{{- $repository := trim $values.image.repository }}
{{- if not $repository }}
{{- fail "set image.repository to where you pushed the image: no public image exists (see docs/install.md)" }}
{{- else if regexMatch "://|@|:[^/]*$" $repository }}
{{- fail "image.repository takes no scheme, tag or digest: give HOST/PATH, and put the rest in image.tag or image.digest" }}
{{- else if regexMatch `^/|//|/$|\s` $repository }}
{{- fail "image.repository has a stray slash or space: give HOST/PATH" }}
{{- else if and $values.image.digest (contains "@" ($values.image.tag | default "")) }}
{{- fail "image.tag has a digest, and image.digest is set too: give only one" }}
{{- end }}

{{- $metrics := $values.metrics }}
{{- if and (not $metrics.enabled) (or $metrics.serviceMonitor.enabled $metrics.prometheusRule.enabled) }}
{{- fail "metrics.serviceMonitor and metrics.prometheusRule need metrics.enabled=true" }}
{{- end }}

{{- if and $values.anyNamespace $values.watchNamespaces }}
{{- fail "anyNamespace cannot go with watchNamespaces: moving the manifests would move the Roles out of the served namespaces" }}
{{- end }}

{{- $common := include "coder-keys.commonLabels" . | fromYaml }}
{{- range list $common $values.podLabels $metrics.serviceMonitor.labels $metrics.prometheusRule.labels $metrics.dashboard.labels }}
{{- if ne (dig "app.kubernetes.io/name" "coder-keys" (. | default dict)) "coder-keys" }}
{{- fail "the label app.kubernetes.io/name is always coder-keys, because the chart's selectors use it: take it out of your values" }}
{{- end }}
{{- end }}
{{- range keys $common }}
{{- if or (eq . "app.kubernetes.io/managed-by") (hasPrefix "coder.com/" .) }}
{{- fail (printf "commonLabels cannot set %s: the operator knows its own objects by such labels" .) }}
{{- end }}
{{- end }}
