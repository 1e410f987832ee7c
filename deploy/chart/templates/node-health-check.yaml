{{- /* Node Health Check gathers the roles with this label into its own. Without it installed, nobody has this role. */ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "taintkeeper.name" . }}-node-health-check
  labels:
    {{- include "taintkeeper.labels" . | nindent 4 }}
    rbac.ext-remediation/aggregate-to-ext-remediation: "true"
rules:
  - apiGroups: [taintkeeper.dev]
    resources: [noderemediationtemplates]
    verbs: [get, list, watch]
  # It updates a remediation to note on it that its step has timed out.
  - apiGroups: [taintkeeper.dev]
    resources: [noderemediations]
    verbs: [get, list, watch, create, update, delete]
