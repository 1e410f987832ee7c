{{/* Empty only for `webhook.scope: All`. Values reused from an older release lack the key. */}}
{{- define "taintkeeper.narrows" -}}
{{- if ne (toString .Values.webhook.scope) "All" }}true{{ end -}}
{{- end -}}

{{/* The objectSelector as JSON, in expressions alone. taintkeeper's own pods are left out, so they start when nothing answers. */}}
{{- define "taintkeeper.objectSelector" -}}
{{- $selector := .Values.webhook.objectSelector | default dict -}}
{{- $all := prepend ($selector.matchExpressions | default list) (dict "key" "taintkeeper.dev/ignore" "operator" "NotIn" "values" (list "true")) -}}
{{- range $key, $value := $selector.matchLabels -}}
{{- $all = append $all (dict "key" $key "operator" "In" "values" (list $value)) -}}
{{- end -}}
{{- dict "matchExpressions" $all | toJson -}}
{{- end -}}

{{/* The same in CEL. As with a selector, an update is sent if either version matches. */}}
{{- define "taintkeeper.objectCondition" -}}
{{- $terms := list -}}
{{- range (include "taintkeeper.objectSelector" . | fromJson).matchExpressions -}}
{{- $label := printf "each.metadata.?labels[?%s]" (toJson .key) -}}
{{- $term := printf "%s.hasValue()" $label -}}
{{- if has .operator (list "In" "NotIn") -}}
{{- $term = printf "(%s && %s.value() in %s)" $term $label (toJson .values) -}}
{{- end -}}
{{- $terms = append $terms (printf "%s%s" (has .operator (list "In" "Exists") | ternary "" "!") $term) -}}
{{- end -}}
[object, oldObject].exists(each, each != null && {{ join " && " $terms }})
{{- end -}}
