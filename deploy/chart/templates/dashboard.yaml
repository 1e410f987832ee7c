{{- /* `helm upgrade --reuse-values` brings no new defaults, so either key may be absent. */}}
{{- $dashboard := .Values.dashboard | default dict }}
{{- if $dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: {{ quote .Release.Namespace }}
  name: {{ include "taintkeeper.name" . }}-dashboard
  labels:
    {{- include "taintkeeper.labels" . | nindent 4 }}
    {{- $dashboard.labels | default (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
data:
  taintkeeper.json: |
    {{- .Files.Get "dashboards/taintkeeper.json" | trim | nindent 4 }}
{{- end }}
