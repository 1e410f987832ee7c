{{/* The defaults, the presets and the user's policies as YAML, keyed by kind and name so that a later one replaces an earlier. */}}
{{- define "taintkeeper.policies" -}}
{{- $all := include "taintkeeper.defaultPolicies" . | fromYaml -}}
{{- $presets := .Values.presets | default list -}}
{{- $names := list -}}
{{- range $presets -}}
{{- $name := (kindIs "string" . | ternary (dict "name" .) .).name -}}
{{- if has $name $names }}{{ fail (printf "presets: %s is listed twice. Put a second gate in `policies`" $name) }}{{ end -}}
{{- $names = append $names $name -}}
{{- end -}}
{{- if .Values.defaultPolicies.datadog -}}
{{- $presets = prepend $presets "datadog" -}}
{{- end -}}
{{- range $presets -}}
{{- $entry := kindIs "string" . | ternary (dict "name" .) . -}}
{{- $_ := set $all (printf "StartupGate/%s" $entry.name) (include "taintkeeper.preset" (list $ $entry) | fromYaml) -}}
{{- end -}}
{{- range .Values.policies -}}
{{- $_ := set $all (printf "%s/%s" .kind .metadata.name) . -}}
{{- end -}}
{{- toYaml $all -}}
{{- end -}}

{{/* presetPolicy in src/policy/presets.ts does the same, which a test checks. */}}
{{- define "taintkeeper.preset" -}}
{{- $entry := last . -}}
{{- $file := (first .).Files.Get (printf "presets/%s.yaml" $entry.name) -}}
{{- $gate := required (printf "presets: there is no preset %q. See docs/presets.md" $entry.name) $file | fromYaml -}}
{{- range $field, $value := $entry.spec -}}
{{- $_ := set $gate.spec $field $value -}}
{{- if kindIs "invalid" $value }}{{ $_ := unset $gate.spec $field }}{{ end -}}
{{- end -}}
{{- if and (not $gate.spec.taint) (eq ($gate.spec.removal | default "") "External") -}}
{{- fail (printf "presets: the agent of %s removes its own taint, so this preset cannot use the shared taint" $entry.name) -}}
{{- end -}}
{{- if $entry.namespace -}}
{{- $agents := list -}}
{{- range $gate.spec.agents -}}
{{- $agents = append $agents (set (deepCopy .) "namespace" (.namespace | default $entry.namespace)) -}}
{{- end -}}
{{- $_ := set $gate.spec "agents" $agents -}}
{{- end -}}
{{- toYaml $gate -}}
{{- end -}}

{{- define "taintkeeper.defaultPolicies" -}}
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
{{- if and (eq .kind "StartupGate") .spec.taint -}}
{{- $toleration := dict "key" .spec.taint.key "operator" "Exists" "effect" (.spec.taint.effect | default "NoSchedule") -}}
{{- /* An agent's own key counts with any effect. */ -}}
{{- if eq (.spec.removal | default "") "External" }}{{ $_ := unset $toleration "effect" }}{{ end -}}
{{- $tolerations = append $tolerations $toleration -}}
{{- end -}}
{{- end -}}
{{- /* The shared taint, always: a gate on it can be applied with kubectl, and a pool can set it with no gate. */ -}}
{{- range list "readiness.k8s.io/taintkeeper" "startup-taint.cluster-autoscaler.kubernetes.io/taintkeeper" -}}
{{- $tolerations = append $tolerations (dict "key" . "operator" "Exists" "effect" "NoSchedule") -}}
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
