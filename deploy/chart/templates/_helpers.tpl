{{- define "taintkeeper.name" -}}
{{- ternary .Release.Name (printf "%s-taintkeeper" .Release.Name) (contains "taintkeeper" .Release.Name) | trunc 54 | trimSuffix "-" -}}
{{- end -}}

{{- define "taintkeeper.selector" -}}
app.kubernetes.io/name: taintkeeper
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "taintkeeper.labels" -}}
{{ include "taintkeeper.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}

{{/* The name and labels of a cluster-scoped object. */}}
{{- define "taintkeeper.clusterMetadata" -}}
name: {{ include "taintkeeper.name" . }}
labels:
  {{- include "taintkeeper.labels" . | nindent 2 }}
{{- end -}}

{{- define "taintkeeper.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "taintkeeper.clusterMetadata" . }}
{{- end -}}

{{/* GKE's private firewall admits 10250, but on the host network that port is the kubelet's. */}}
{{- define "taintkeeper.port" -}}
{{- .Values.port | default (ternary 9443 10250 .Values.hostNetwork) | int -}}
{{- end -}}

{{- define "taintkeeper.metricsPort" -}}
{{- .Values.metricsPort | default (ternary 9480 8080 .Values.hostNetwork) | int -}}
{{- end -}}

{{/* Empty only for `webhook.nodes: false`. Values reused from an older release lack the key. */}}
{{- define "taintkeeper.admitsNodes" -}}
{{- if ne (toString .Values.webhook.nodes) "false" }}true{{ end -}}
{{- end -}}

{{/* The Secret to mount, or nothing when taintkeeper makes its own certificates. */}}
{{- define "taintkeeper.mountedSecret" -}}
{{- if and .Values.tls.certManager.enabled .Values.tls.existingSecret -}}
{{- fail "set either tls.certManager.enabled or tls.existingSecret, not both" -}}
{{- else if and .Values.tls.caBundle (not .Values.tls.existingSecret) (not (and .Values.tls.certManager.enabled .Values.tls.certManager.issuerRef)) -}}
{{- fail "set tls.caBundle only with tls.existingSecret, or with cert-manager and your own issuerRef. Otherwise the caBundle is filled in for you" -}}
{{- else if .Values.tls.certManager.enabled -}}
{{- include "taintkeeper.name" . }}-serving
{{- else -}}
{{- .Values.tls.existingSecret -}}
{{- end -}}
{{- end -}}
