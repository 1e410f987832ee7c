{{- define "taintkeeper.webhookCommon" -}}
admissionReviewVersions: [v1]
sideEffects: None
reinvocationPolicy: IfNeeded
timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
clientConfig:
  {{- /* Otherwise caBundle is left out: a rendered one, even empty, conflicts with its real writer on upgrade. */}}
  {{- with .Values.tls.caBundle }}
  caBundle: {{ b64enc . }}
  {{- end }}
  service:
    namespace: {{ .Release.Namespace | quote }}
    name: {{ include "taintkeeper.name" . }}
    path: /mutate
    port: 443
{{- end }}
{{- include "taintkeeper.refuseSecondRelease" . }}
{{- $notIgnored := dict "key" "taintkeeper.dev/ignore" "operator" "NotIn" "values" (list "true") }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "taintkeeper.clusterMetadata" . | nindent 2 }}
  {{- $annotations := deepCopy (.Values.webhook.annotations | default dict) }}
  {{- if and .Values.tls.certManager.enabled (not .Values.tls.caBundle) }}
  {{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace (include "taintkeeper.name" .)) }}
  {{- end }}
  {{- if include "taintkeeper.narrows" . }}
  {{- $_ := set $annotations "taintkeeper.dev/object-selector" (include "taintkeeper.objectSelector" .) }}
  {{- end }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  - name: workloads.taintkeeper.dev
    {{- include "taintkeeper.webhookCommon" . | nindent 4 }}
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    {{- with .Values.webhook.namespaceSelector }}
    namespaceSelector:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- if include "taintkeeper.narrows" . }}
    # The objectSelector is left to the leader, which mutes this entry there once it has added narrower ones.
    matchConditions:
      - name: taintkeeper.dev/object-selector
        expression: {{ include "taintkeeper.objectCondition" . | quote }}
    {{- else }}
    objectSelector:
      {{- include "taintkeeper.objectSelector" . | fromJson | toYaml | nindent 6 }}
    {{- end }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
      - {apiGroups: [apps], apiVersions: [v1], resources: [daemonsets], operations: [CREATE, UPDATE], scope: Namespaced}
  {{- if include "taintkeeper.admitsNodes" . }}
  - name: nodes.taintkeeper.dev
    {{- include "taintkeeper.webhookCommon" . | nindent 4 }}
    # Never Fail: taintkeeper needs a node to run on.
    failurePolicy: Ignore
    objectSelector:
      matchExpressions:
        {{- list $notIgnored | toYaml | nindent 8 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [CREATE], scope: Cluster}
  {{- end }}
  {{- if include "taintkeeper.narrows" . }}
  # The narrow entries match nothing until the leader gives them rules and selectors. They are rendered here so that a
  # new failurePolicy reaches them while no replica runs.
  {{- $common := include "taintkeeper.webhookCommon" . | fromYaml }}
  {{- $_ := unset $common.clientConfig "caBundle" }}
  {{- $names := list "daemonsets" }}
  {{- /* 32 is MAX_SCOPES in src/registration/scopes.ts. */}}
  {{- range until 32 }}{{ $names = append $names (printf "pods-%d" (add1 .)) }}{{ end }}
  {{- range $names }}
  - {{ merge (dict "name" (printf "%s.narrow.taintkeeper.dev" .) "failurePolicy" $.Values.webhook.failurePolicy) $common | toJson }}
  {{- end }}
  {{- end }}
