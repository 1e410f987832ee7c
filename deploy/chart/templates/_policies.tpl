{{/* The defaults and the user's policies as YAML, keyed by kind and name so that a user's replaces a default. */}}
{{- define "taintkeeper.policies" -}}
{{- $all := include "taintkeeper.defaultPolicies" . | fromYaml -}}
{{- range .Values.policies -}}
{{- $_ := set $all (printf "%s/%s" .kind .metadata.name) . -}}
{{- end -}}
{{- toYaml $all -}}
{{- end -}}

{{- define "taintkeeper.defaultPolicies" -}}
{{- if .Values.defaultPolicies.datadog }}
StartupGate/datadog:
  kind: StartupGate
  metadata: {name: datadog}
  spec:
    taint: {key: agent.datadoghq.com/not-ready, value: presence, effect: NoSchedule}
    agents:
      - podSelector: {matchLabels: {agent.datadoghq.com/component: agent}}
{{- end }}
{{- if .Values.defaultPolicies.operator }}
PlacementPolicy/operator:
  kind: PlacementPolicy
  metadata: {name: operator}
  spec:
    priority: -1
    targets:
      {{- if ne .Release.Namespace "kube-system" }}
      - namespace: {{ .Release.Namespace | quote }}
      {{- end }}
      - namespaceSelector: {matchLabels: {taintkeeper.dev/inherit: "true"}}
      - podSelector: {matchLabels: {taintkeeper.dev/inherit: "true"}}
        narrowDaemonSets: true
{{- end }}
{{- end -}}

{{/* taintkeeper must be able to start on a node that only taintkeeper can open. */}}
{{- define "taintkeeper.tolerations" -}}
{{- $tolerations := .Values.tolerations -}}
{{- range include "taintkeeper.policies" . | fromYaml -}}
{{- if eq .kind "StartupGate" -}}
{{- $toleration := dict "key" .spec.taint.key "operator" "Exists" "effect" (.spec.taint.effect | default "NoSchedule") -}}
{{- $tolerations = append $tolerations $toleration -}}
{{- end -}}
{{- end -}}
{{- /* Kubernetes' own 300 s would keep new nodes shut that long after the replicas' nodes are lost. */ -}}
{{- range $key := list "node.kubernetes.io/not-ready" "node.kubernetes.io/unreachable" -}}
{{- $isSet := false -}}
{{- range $.Values.tolerations -}}
{{- if and (eq (.key | default $key) $key) (eq (.effect | default "NoExecute") "NoExecute") -}}
{{- $isSet = true -}}
{{- end -}}
{{- end -}}
{{- if not $isSet -}}
{{- $tolerations = append $tolerations (dict "key" $key "operator" "Exists" "effect" "NoExecute" "tolerationSeconds" 10) -}}
{{- end -}}
{{- end -}}
{{- toYaml (uniq $tolerations) -}}
{{- end -}}
