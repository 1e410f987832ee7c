{{- $name := include "taintkeeper.name" . }}
{{- $makesCertificates := not (include "taintkeeper.mountedSecret" .) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "taintkeeper.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "taintkeeper.clusterMetadata" . | nindent 2 }}
rules:
  - apiGroups: [taintkeeper.dev]
    resources: [startupgates, placementpolicies, nodetaintrules, noderemediations]
    verbs: [get, list, watch]
  - apiGroups: [taintkeeper.dev]
    resources: [startupgates/status, placementpolicies/status, nodetaintrules/status, noderemediations/status]
    verbs: [patch]
  # For the finalizer.
  - apiGroups: [taintkeeper.dev]
    resources: [noderemediations]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch{{ if .Values.replaceNodes }}, delete{{ end }}]
  # For a gate's setNodeCondition.
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get, list, watch{{ if .Values.repair }}, patch{{ end }}]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list, watch]
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeatures]
    verbs: [list, watch]
  # A DaemonSet's FailedCreate Events say why its pod was refused.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # For a NodeRemediation's drain.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # To see whether another release was installed first.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [list, watch]
  # For its CA bundle and its scope. Under `webhook.scope: All` the narrow entries must still be removed.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "taintkeeper.metadata" . | nindent 2 }}
# RBAC cannot confine `create` to a name.
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, patch]
  {{- if $makesCertificates }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}-tls]
    verbs: [get, list, watch, patch]
  {{- end }}
{{- range $role, $metadata := dict "ClusterRole" "taintkeeper.clusterMetadata" "Role" "taintkeeper.metadata" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  {{- include $metadata $ | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
