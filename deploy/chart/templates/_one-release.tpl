{{/* Refuses to install a second release. `lookup` finds nothing under `helm template`, and then the replicas stand by. */}}
{{- define "taintkeeper.refuseSecondRelease" -}}
{{- if .Release.IsInstall -}}
{{- range (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "").items -}}
{{- $registration := .metadata.name -}}
{{- range .webhooks -}}
{{- if and (eq .name "workloads.taintkeeper.dev") (ne $registration (include "taintkeeper.name" $)) -}}
{{- fail (printf "taintkeeper is already installed in this cluster (MutatingWebhookConfiguration %s, namespace %s), and a cluster can have only one active release. Upgrade or uninstall that one" $registration (dig "service" "namespace" "unknown" .clientConfig)) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
