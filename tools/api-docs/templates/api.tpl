{{- define "gvList" -}}
<!-- Generated from api/ by make generate. Do not edit. -->

# API reference
{{ range $group := . }}
Both kinds are namespaced, in `{{ .GroupVersionString }}`. `kubectl explain` shows the same text.
[Reasons](reasons.md) explains the conditions.
{{ range .SortedKinds }}
- {{ $group.TypeForKind . | markdownRenderTypeLink }}
{{- end }}
{{ range .SortedTypes }}{{ if and (markdownShouldRenderType .) (not (hasSuffix "Identity" .Name)) }}
## {{ .Name }}

{{ trim .Doc }}
{{ if .Members }}
| Field | Description | Default | Validation |
|---|---|---|---|
{{ range .Members }}{{ if ne .Name "metadata" -}}
| `{{ .Name }}` _{{ markdownRenderType .Type }}_ | {{ markdownRenderFieldDoc .Doc | replace "<br />" " " }} | {{ with .Default }}`{{ . }}`{{ end }} | {{ template "validation" .Validation }} |
{{ end }}{{ end }}{{ end }}{{ end }}{{ end }}{{ end }}
{{- end -}}

{{- /* A large maximum arrives as a float, such as 3.1536e+07. */}}
{{- define "validation" -}}
{{- range $i, $rule := without . "Optional: {}" }}
{{- if $i }}, {{ end }}
{{- if hasPrefix "Maximum: " $rule }}Maximum: {{ trimPrefix "Maximum: " $rule | float64 | int64 }}
{{- else }}{{ trimSuffix ": {}" $rule }}{{ end }}
{{- end }}
{{- end -}}
