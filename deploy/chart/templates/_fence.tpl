{{/* CEL: the object `new` equals `old`, but for the keys in `except`. For objects of a few fields. */}}
{{- define "taintkeeper.sameExcept" -}}
{{- $except := toJson .except -}}
{{ .new }}.all(k, k in {{ $except }} || (k in {{ .old }} && {{ .new }}[k] == {{ .old }}[k])) && {{ .old }}.all(k, k in {{ $except }} || k in {{ .new }})
{{- end -}}

{{/*
CEL: the annotations of `object` but for `keys`, as text. The API server's cost accounting makes a loop over a map
quadratic, whereas `format` sorts and quotes it in one call. The braces give way to a comma before every entry.
*/}}
{{- define "taintkeeper.otherAnnotations" -}}
{{- $all := printf "dyn(%s).metadata.?annotations.orValue({})" .object -}}
{{- $text := "(', ' + whole.substring(1, size(whole) - 1))" -}}
{{- range .keys -}}
{{- $own := printf "'%%s'.format([{'%s': %s[?'%s'].orValue('')}])" . $all . -}}
{{- $text = printf "[%s].map(own, %s.replace(', ' + own.substring(1, size(own) - 1), ''))[0]" $own $text -}}
{{- end -}}
size({{ $all }}) == 0 ? '' : ['%s'.format([{{ $all }}])].map(whole, {{ $text }})[0]
{{- end -}}

{{/* A policy and its binding. `same` maps paths to the keys that may change there, and `annotations` are those that may. */}}
{{- define "taintkeeper.fence" -}}
{{- $name := printf "%s-%s" (include "taintkeeper.name" .root) .name }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "taintkeeper.labels" .root | nindent 4 }}
spec:
  failurePolicy: {{ .failurePolicy | default "Fail" }}
  matchConstraints:
    resourceRules:
      - {{ toJson .rule }}
  matchConditions:
    - name: user
      expression: {{ .user | default (printf "request.userInfo.username == 'system:serviceaccount:%s:%s'" .root.Release.Namespace (include "taintkeeper.name" .root)) | quote }}
  {{- $expressions := .expressions | default list }}
  {{- range $path, $except := .same }}
  {{- $new := printf "dyn(object)%s.orValue({})" $path }}
  {{- $old := printf "dyn(oldObject)%s.orValue({})" $path }}
  {{- $expressions = append $expressions (include "taintkeeper.sameExcept" (dict "new" $new "old" $old "except" $except)) }}
  {{- end }}
  {{- with .annotations }}
  {{- $expressions = append $expressions "variables.annotations == variables.oldAnnotations" }}
  variables:
    - name: annotations
      expression: {{ include "taintkeeper.otherAnnotations" (dict "object" "object" "keys" .) | quote }}
    - name: oldAnnotations
      expression: {{ include "taintkeeper.otherAnnotations" (dict "object" "oldObject" "keys" .) | quote }}
  {{- end }}
  validations:
    {{- range $expressions }}
    - expression: {{ quote . }}
      message: {{ quote $.message }}
      reason: Forbidden
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "taintkeeper.labels" .root | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end -}}
