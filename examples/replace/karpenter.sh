#!/bin/sh
# Deletes the oldest of Karpenter's nodes whose gate has timed out. The gate needs `setNodeCondition: true`.
# One a run, so that an agent that is broken everywhere does not take every node at once.
set -eu

nodes=$(kubectl get nodes --selector karpenter.sh/nodepool --sort-by .metadata.creationTimestamp --output go-template='
  {{- range $node := .items }}{{ range .status.conditions }}
    {{- if and (eq .type "StartupGateTimedOut") (eq .status "True") }}{{ $node.metadata.name }} {{ end }}
  {{- end }}{{ end }}')

[ -z "$nodes" ] || kubectl delete node "${nodes%% *}" --wait=false
