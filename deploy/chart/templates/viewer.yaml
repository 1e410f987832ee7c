{{- /* Enough for the commands that only read. Who gets it is the user's choice, so there is no binding. */ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "taintkeeper.name" . }}-viewer
  labels:
    {{- include "taintkeeper.labels" . | nindent 4 }}
rules:
  - apiGroups: [taintkeeper.dev]
    resources: [startupgates, placementpolicies, nodetaintrules, noderemediations, noderemediationtemplates]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, events]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, list]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, volumeattachments]
    verbs: [get, list]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [get, list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [get, list]
  # To tell a real autoscaler from a tenant's copy of it.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    verbs: [get, list]
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeatures]
    verbs: [get, list]
  - apiGroups: [readiness.node.x-k8s.io]
    resources: [nodereadinessrules]
    verbs: [get, list]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [get, list]
