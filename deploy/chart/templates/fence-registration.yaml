{{- /* What taintkeeper may do to its registration: publish its own CA bundle, and add narrower copies of the wide entry. */}}
{{- if .Values.fence.enabled }}
{{- $narrows := include "taintkeeper.narrows" . }}
{{- $entries := "dyn(object).?webhooks.orValue([])" }}
{{- $oldEntries := "dyn(oldObject).?webhooks.orValue([])" }}
{{- $wideName := "'workloads.taintkeeper.dev'" }}
{{- $isNarrow := "entry.name.endsWith('.narrow.taintkeeper.dev')" }}
{{- $mute := "{'key': 'taintkeeper.dev/narrowed', 'operator': 'Exists'}" }}
{{- $labels := "%s.?%sSelector.?matchLabels.orValue({})" }}
{{- $expressions := "%s.?%sSelector.?matchExpressions.orValue([])" }}
{{- $unmuted := printf "%s.filter(each, each != %s)" $expressions $mute }}

{{- /* An entry that was there. Only the wide one's mute may come and go. */}}
{{- $bundle := include "taintkeeper.mountedSecret" . | empty | ternary (list "caBundle") list }}
{{- $kept := list
  "entry.name == old.name"
  (include "taintkeeper.sameExcept" (dict "new" "entry" "old" "old" "except" (list "clientConfig" "objectSelector")))
  (include "taintkeeper.sameExcept" (dict "new" "entry.clientConfig" "old" "old.clientConfig" "except" $bundle))
  (printf "%s == %s" (printf $labels "entry" "object") (printf $labels "old" "object"))
  (printf "(entry.?objectSelector == old.?objectSelector || entry.name == %s && %s == %s)" $wideName
    (printf (empty $narrows | ternary $expressions $unmuted) "entry" "object") (printf $unmuted "old" "object")) }}
{{- $allowed := printf "%s.exists(old, %s)" $oldEntries (join " && " $kept) }}

{{- /* A narrow entry: the wide one, with some of its rules and more in its selectors. */}}
{{- $whileMuted := list }}
{{- if $narrows }}
{{- $copy := list
  (printf "wide.name == %s" $wideName)
  (include "taintkeeper.sameExcept" (dict "new" "entry" "old" "wide" "except" (list "name" "rules" "namespaceSelector" "objectSelector" "matchConditions")))
  "entry.?rules.orValue([]).all(each, each in wide.rules)"
  "entry.?matchConditions.orValue([]) == wide.?matchConditions.orValue([]).filter(each, each.name != 'taintkeeper.dev/object-selector')" }}
{{- range list "namespace" "object" }}
{{- $copy = append $copy (printf "%s == %s" (printf $labels "entry" .) (printf $labels "wide" .)) }}
{{- $copy = append $copy (printf "%s.all(each, each in %s)" (printf $unmuted "wide" .) (printf $expressions "entry" .)) }}
{{- end }}
{{- $fromChart := list }}
{{- range (include "taintkeeper.objectSelector" . | fromJson).matchExpressions }}
{{- $isIt := printf "each.key == %s && each.operator == %s && each.?values.orValue([]) == %s" (toJson .key) (toJson .operator) (toJson (.values | default list)) }}
{{- $fromChart = append $fromChart $isIt }}
{{- $copy = append $copy (printf "%s.exists(each, %s)" (printf $expressions "entry" "object") $isIt) }}
{{- end }}
{{- $isSpare := printf "%s && size(entry.?rules.orValue([])) == 0" $isNarrow }}
{{- $allowed = printf "%s || %s || %s && %s.exists(wide, %s)" $isSpare $allowed $isNarrow $entries (join " && " $copy) }}

{{- /* While the wide entry is muted, one copy must send all its DaemonSets, and one some of its pods. */}}
{{- $sendsDaemonSets := list
  "entry.?rules.orValue([]) == wide.rules.filter(each, each.resources != ['pods'])"
  (printf "%s.all(each, each in %s)" (printf $expressions "entry" "namespace") (printf $expressions "wide" "namespace"))
  (printf "%s.all(each, each in %s || %s)" (printf $expressions "entry" "object") (printf $unmuted "wide" "object") (join " || " $fromChart)) }}
{{- $sendsPods := list
  "entry.?rules.orValue([]) == wide.rules.filter(each, each.resources == ['pods'])"
  (printf "!(%s in %s)" $mute (printf $expressions "entry" "object")) }}
{{- range list $sendsDaemonSets $sendsPods }}
{{- $whileMuted = append $whileMuted (printf "%s.all(wide, wide.name != %s || !(%s in %s) || %s.exists(entry, %s && %s))"
  $entries $wideName $mute (printf $expressions "wide" "object") $entries $isNarrow (join " && " .)) }}
{{- end }}
{{- end }}

{{- /* 33 is MAX_SCOPES in src/registration/scopes.ts, and the entry for DaemonSets. */}}
{{- $charts := printf "%%s.map(entry, !%s, entry.name)" $isNarrow }}
{{- include "taintkeeper.fence" (dict "root" . "name" "webhook"
  "rule" (fromYaml "{apiGroups: [admissionregistration.k8s.io], apiVersions: ['*'], operations: [UPDATE], resources: [mutatingwebhookconfigurations]}")
  "message" "taintkeeper may change only the caBundle of its own MutatingWebhookConfiguration, and narrow what that selects"
  "same" (dict ".?metadata" (list "managedFields" "generation"))
  "expressions" (concat $whileMuted (list
    (printf "%s == %s" (printf $charts $entries) (printf $charts $oldEntries))
    (printf "size(%s.filter(entry, %s)) <= 33" $entries $isNarrow)
    (printf "%s.all(entry, %s)" $entries $allowed)))) }}
{{- end }}
