{{- /* The admin role can have keys made with an Owner's token, so it joins the built-in admin role but not edit. */}}
{{- $resources := list "coderaigatewaykeys" "codercontrolplanes" }}
{{- $read := list "get" "list" "watch" }}
{{- $write := concat $read (list "create" "update" "patch" "delete" "deletecollection") }}
{{- range $namespace := include "coder-keys.scopes" . | fromYamlArray }}
{{- range list (dict "name" "coder-keys-viewer" "verbs" $read "joins" "view") (dict "name" "coder-keys-admin" "verbs" $write "joins" "admin") }}
{{- $rule := dict "apiGroups" (list "coder.com") "resources" $resources "verbs" .verbs }}
{{- $labels := empty $namespace | ternary (dict (print "rbac.authorization.k8s.io/aggregate-to-" .joins) "true") dict }}
{{- include "coder-keys.role" (dict "root" $ "name" .name "namespace" $namespace "labels" $labels "rules" (list $rule)) }}
{{- end }}
{{- end }}
