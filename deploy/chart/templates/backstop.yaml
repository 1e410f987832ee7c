{{- /*
src/taints/node-registration.ts in CEL. The API server runs it for one gate at a time, in any order, and once more for a
gate after which the Node changed. CEL has no JSON parser, so the record is edited as text.
It cannot see other gates, so the timeouts of a gate with `after` start only when a leader sees the node, and a gate in a
cycle taints nodes until a leader has reported it invalid.
*/}}
{{- if (.Values.backstop).enabled }}
{{- if not (include "taintkeeper.admitsNodes" .) }}
{{- fail "backstop.enabled is an admission policy on Nodes, so it needs webhook.nodes: true" }}
{{- end }}
{{- $apiVersion := "" }}
{{- range list "admissionregistration.k8s.io/v1beta1" "admissionregistration.k8s.io/v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "%s/MutatingAdmissionPolicy" .) }}{{ $apiVersion = . }}{{ end }}
{{- end }}
{{- if not $apiVersion }}
{{- fail "backstop.enabled needs MutatingAdmissionPolicy, which this cluster serves neither as v1 nor as v1beta1. See Backstop in docs/operations.md" }}
{{- end }}
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicy
metadata:
  {{- include "taintkeeper.clusterMetadata" . | nindent 2 }}
spec:
  # Never Fail: nodes must always be able to join.
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  paramKind: {apiVersion: taintkeeper.dev/v1alpha1, kind: StartupGate}
  matchConstraints:
    objectSelector:
      matchExpressions:
        - {key: taintkeeper.dev/ignore, operator: NotIn, values: ["true"]}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [CREATE], scope: Cluster}
  matchConditions:
    - name: taints-new-nodes
      expression: params.spec.?taintNewNodes.orValue(false) && !params.spec.?dryRun.orValue(false)
    # Only the leader can see a cycle in `after`, and nothing would open such a gate.
    - name: valid
      expression: >-
        !params.?status.?conditions.orValue([]).exists(c,
          c.type == 'Ready' && c.reason == 'Invalid' && c.observedGeneration == params.metadata.generation)
  variables:
    - name: labels
      expression: dyn(object).metadata.?labels.orValue({})
    - name: taints
      expression: dyn(object).?spec.?taints.orValue([])
    # taintFor in src/policy/shared-taint.ts: the key that the node has, or else its autoscaler's.
    - name: sharedKeys
      expression: >-
        ['readiness.k8s.io/taintkeeper', 'startup-taint.cluster-autoscaler.kubernetes.io/taintkeeper']
    - name: sharedKey
      expression: >-
        variables.taints.filter(t, t.key in variables.sharedKeys && t.effect == 'NoSchedule').map(t, string(t.key))[?0].orValue(
          variables.sharedKeys['karpenter.sh/nodepool' in variables.labels ||
            variables.taints.exists(t, t.key == 'karpenter.sh/unregistered') ? 0 : 1])
    - name: key
      expression: string(params.spec.?taint.?key.orValue(variables.sharedKey))
    - name: value
      expression: string(params.spec.?taint.?value.orValue(''))
    - name: effect
      expression: string(params.spec.?taint.?effect.orValue('NoSchedule'))
    - name: holdsOpen
      expression: params.spec.?holdOpen.orValue(false) == true
    - name: selects
      expression: >-
        params.spec.?nodeSelector.?matchLabels.orValue({}).all(k,
          k in variables.labels && variables.labels[k] == params.spec.nodeSelector.matchLabels[k]) &&
        params.spec.?nodeSelector.?matchExpressions.orValue([]).all(e,
          (e.operator in ['In', 'Exists']) == (e.key in variables.labels &&
            (e.operator in ['Exists', 'DoesNotExist'] || variables.labels[e.key] in e.?values.orValue([]))))
    - name: isVirtual
      expression: >-
        variables.labels[?'eks.amazonaws.com/compute-type'].orValue('') == 'fargate' ||
        variables.labels[?'type'].orValue('') == 'virtual-kubelet' ||
        variables.taints.exists(t, t.key == 'virtual-kubelet.io/provider' ||
          (t.key == 'eks.amazonaws.com/compute-type' && t.?value.orValue('') == 'fargate'))

    - name: record
      expression: string(dyn(object).metadata.?annotations[?'taintkeeper.dev/taints'].orValue(''))
    - name: found
      expression: >-
        variables.record.findAll(r'\{"key":"[^"]+",[^{}]*"owners":\[(\{[^{}]*\},?)*\]\}')
    - name: head
      expression: >-
        '{"version":1,"taints":[' + variables.found.join(',')
    # A kubelet's record is not believed, beyond what admission can have written.
    - name: isBelieved
      expression: >-
        !request.userInfo.username.startsWith('system:node:') && variables.record.startsWith(variables.head + ']')
    - name: entries
      expression: >-
        variables.found.map(text, {
          'text': text,
          'key': text.split('"')[3],
          'value': text.split('"')[5] == 'value' ? text.split('"')[7] : '',
          'effect': text.find('"effect":"[^"]*').replace('"effect":"', '')})
    - name: admitted
      expression: >-
        variables.entries.filter(e,
          e.text.matches(r'^\{"key":"[^"]+",("value":"[^"]+",)?"effect":"\w+","added":true,"owners":\[(\{"policy":"StartupGate/[^"]+"(,"held":true)?\},?)+\]\}$') &&
          variables.taints.exists(t, t.key == e.key && t.effect == e.effect && t.?value.orValue('') == e.value))

    # An owner's text up to the end of its name, which sorts as the name does.
    - name: ownerId
      expression: >-
        '{"policy":"StartupGate/' + string(params.metadata.name) + '"'
    # The earlier gates' taints are not known here. The leader ends a hold that has no cause.
    - name: owner
      expression: >-
        variables.ownerId + (size(params.spec.?after.orValue([])) > 0 ? ',"held":true}' : '}')
    - name: position
      expression: variables.taints.map(t, t.key + ':' + t.effect).indexOf(variables.key + ':' + variables.effect)
    # Where gates give one taint different values, the first by name wins.
    - name: writesTaint
      expression: >-
        variables.selects && !variables.holdsOpen && !variables.isVirtual && (variables.position < 0 ||
          variables.admitted.exists(e, e.key == variables.key && e.effect == variables.effect &&
            e.value != variables.value && variables.ownerId < e.text.find(r'\{"policy":"[^"]+"')))
    - name: owned
      expression: >-
        variables.admitted.filter(e, (variables.selects || variables.holdsOpen) && e.key == variables.key &&
          (params.spec.?removal.orValue('') == 'External' ||
            (e.effect == variables.effect && variables.value in ['', e.value])))
    - name: kept
      expression: >-
        (variables.isBelieved ? variables.entries : variables.admitted).map(e, {
          'id': e.key + ':' + e.effect,
          'text': !(e in variables.owned) || e.text.contains(variables.ownerId) ? e.text :
            e.text.split('[')[0] + '[' + (
              e.text.findAll(r'\{"policy"[^}]+\}').filter(o, o < variables.owner) + [variables.owner] +
              e.text.findAll(r'\{"policy"[^}]+\}').filter(o, o > variables.owner)).join(',') + ']}'})
    - name: newEntries
      expression: >-
        !variables.writesTaint ? variables.kept.map(e, e.text) :
          variables.kept.filter(e, e.id < variables.key + ':' + variables.effect).map(e, e.text) +
          ['{"key":"' + variables.key + (variables.value == '' ? '' : '","value":"' + variables.value) +
            '","effect":"' + variables.effect + '","added":true,"owners":[' + variables.owner + ']}'] +
          variables.kept.filter(e, e.id > variables.key + ':' + variables.effect).map(e, e.text)
    - name: newRecord
      expression: >-
        '{"version":1,"taints":[' + variables.newEntries.join(',') +
          (variables.isBelieved ? variables.record.substring(size(variables.head)) : ']}')
  # One mutation, so that a taint never comes without its record.
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (size(variables.taints) > 0 || !variables.writesTaint ? [] : [JSONPatch{op: 'add', path: '/spec/taints', value: []}]) +
          (!variables.writesTaint ? [] : [JSONPatch{
            op: variables.position < 0 ? 'add' : 'replace',
            path: '/spec/taints/' + (variables.position < 0 ? '-' : string(variables.position)),
            value: {'key': variables.key, 'value': variables.value, 'effect': variables.effect}}]) +
          (!variables.writesTaint && size(variables.owned) == 0 ? [] : has(object.metadata.annotations)
            ? [JSONPatch{op: 'add', path: '/metadata/annotations/taintkeeper.dev~1taints', value: variables.newRecord}]
            : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {'taintkeeper.dev/taints': variables.newRecord}}])
---
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicyBinding
metadata:
  {{- include "taintkeeper.clusterMetadata" . | nindent 2 }}
spec:
  policyName: {{ include "taintkeeper.name" . }}
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
{{- end }}
