{{- /* RBAC grants `patch` on a whole object. These policies narrow it to the fields that taintkeeper needs. */}}
{{- if and .Values.replaceNodes (not (and .Values.fence.enabled (include "taintkeeper.admitsNodes" .))) }}
{{- fail "replaceNodes gives taintkeeper permission to delete Nodes, and an admission policy must limit which ones. Set fence.enabled: true and webhook.nodes: true" }}
{{- end }}
{{- if .Values.fence.enabled }}
{{- $record := "taintkeeper.dev/taints" }}

{{- if include "taintkeeper.admitsNodes" . }}
{{- include "taintkeeper.fence" (dict "root" . "name" "nodes"
  "rule" (fromYaml "{apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}")
  "message" "taintkeeper may change only a Node's taints and its own annotation"
  "annotations" (list $record)
  "same" (dict
    ".?metadata" (list "annotations" "managedFields")
    ".?spec" (list "taints"))) }}

{{- if .Values.replaceNodes }}
{{- include "taintkeeper.fence" (dict "root" . "name" "node-deletion"
  "rule" (fromYaml "{apiGroups: [''], apiVersions: [v1], operations: [DELETE], resources: [nodes]}")
  "message" "taintkeeper may delete only a Karpenter Node that was never initialised and is not marked do-not-disrupt"
  "expressions" (list
    "'karpenter.sh/nodepool' in oldObject.metadata.?labels.orValue({})"
    "!('karpenter.sh/initialized' in oldObject.metadata.?labels.orValue({}))"
    "'karpenter.sh/termination' in dyn(oldObject).metadata.?finalizers.orValue([])"
    "dyn(oldObject).metadata.?ownerReferences.orValue([]).exists(each, each.kind == 'NodeClaim' && each.apiVersion.startsWith('karpenter.sh/'))"
    "oldObject.metadata.?annotations[?'karpenter.sh/do-not-disrupt'].orValue('false') == 'false'")) }}
{{- end }}

{{- /* A write to the status can carry labels and annotations too. */}}
{{- $others := "dyn(%s).?status.?conditions.orValue([]).filter(each, each.type != 'StartupGateTimedOut')" }}
{{- include "taintkeeper.fence" (dict "root" . "name" "node-status"
  "rule" (fromYaml "{apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}")
  "message" "taintkeeper may change only the condition StartupGateTimedOut in a Node's status"
  "same" (dict
    ".?metadata" (list "managedFields")
    ".?spec" (list)
    ".?status" (list "conditions"))
  "expressions" (list (printf "%s == %s" (printf $others "object") (printf $others "oldObject")))) }}
{{- end }}

{{- include "taintkeeper.fence" (dict "root" . "name" "daemonsets"
  "rule" (fromYaml "{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [daemonsets]}")
  "message" "taintkeeper may change only a DaemonSet's tolerations"
  "annotations" (list "deprecated.daemonset.template.generation" "taintkeeper.dev/tolerations")
  "same" (dict
    ".?metadata" (list "annotations" "managedFields" "generation")
    ".?spec" (list "template")
    ".spec.?template" (list "spec")
    ".spec.template.?spec" (list "tolerations"))) }}

{{- include "taintkeeper.fence" (dict "root" . "name" "remediations"
  "rule" (fromYaml "{apiGroups: [taintkeeper.dev], apiVersions: ['*'], operations: [UPDATE], resources: [noderemediations]}")
  "message" "taintkeeper may change only a NodeRemediation's finalizers"
  "same" (dict
    ".?metadata" (list "finalizers" "managedFields")
    ".?spec" (list))) }}

{{- /* An Eviction does not say which node its pod is on. What can be ruled out is cutting a grace period short. */}}
{{- include "taintkeeper.fence" (dict "root" . "name" "evictions"
  "rule" (fromYaml "{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}")
  "message" "taintkeeper may evict a pod only by its UID, and with the pod's own grace period"
  "expressions" (list
    "dyn(object).?deleteOptions.?preconditions.?uid.hasValue()"
    "!dyn(object).?deleteOptions.?gracePeriodSeconds.hasValue()")) }}

{{- /*
A kubelet may write its own Node's annotations, and with a forged record it could have any taint removed.
Its CREATE carries what the webhook added, so that one shape passes. Ignore, because nodes must always be able to join.
*/}}
{{- if include "taintkeeper.admitsNodes" . }}
{{- $owner := `\{"policy":"StartupGate/[^"]+"(,"held":true)?\},?` }}
{{- $registered := printf `^\{"version":1,"taints":\[(\{"key":"[^"]+",("value":"[^"]+",)?"effect":"\w+","added":true,"owners":\[(%s)+\]\},?)+\]\}$` $owner }}
{{- $new := printf "object.metadata.?annotations[?'%s']" $record }}
{{- $old := printf "oldObject.metadata.?annotations[?'%s']" $record }}
{{- include "taintkeeper.fence" (dict "root" . "name" "kubelets" "failurePolicy" "Ignore"
  "rule" (fromYaml "{apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [nodes, nodes/status]}")
  "user" "request.userInfo.username.startsWith('system:node:')"
  "message" (printf "a kubelet may not write the annotation %s" $record)
  "expressions" (list
    (printf "request.operation != 'UPDATE' || %s == %s" $new $old)
    (printf "request.operation != 'CREATE' || !%s.hasValue() || %s.value().matches(r'%s')" $new $new $registered))) }}
{{- end }}
{{- end }}
