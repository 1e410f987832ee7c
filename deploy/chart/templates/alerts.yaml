{{- if .Values.alerts.enabled }}
{{- $own := printf `namespace="%s"` .Release.Namespace }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "taintkeeper.metadata" . | nindent 2 }}
    {{- with .Values.alerts.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: taintkeeper
      rules:
        - alert: TaintkeeperNoLeader
          expr: absent(taintkeeper_leader{ {{- $own -}} } == 1)
          for: 3m
          # absent() of a comparison has no labels, and routes that match on the namespace would drop it.
          labels: {severity: critical, namespace: {{ quote .Release.Namespace }}}
          annotations:
            summary: No replica leads, so new nodes stay behind their gates.
        - alert: TaintkeeperLeaderStalled
          expr: taintkeeper_leader_stalled_seconds{ {{- $own -}} } > 0
          for: 3m
          labels: {severity: critical}
          annotations:
            summary: The leader cannot read the cluster, so new nodes stay behind their gates. Run taintkeeper doctor.
        - alert: TaintkeeperNodesStuck
          expr: taintkeeper_gate_nodes{ {{- $own }}, state=~"timed_out|stranded"} > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: {{ `"{{ $value }} nodes are {{ $labels.state }} behind the gate {{ $labels.gate }}. Run taintkeeper doctor."` }}
        - alert: TaintkeeperReplacementsPaused
          expr: taintkeeper_problems{ {{- $own }}, reason="ReplacementsPaused"} > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: {{ `"{{ $value }} stuck nodes are not replaced, because three replacements in their NodePool did not help. Run taintkeeper status."` }}
        - alert: TaintkeeperNodesUncovered
          expr: taintkeeper_gate_nodes{ {{- $own }}, state="uncovered"} > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: {{ `"{{ $value }} nodes are open without a Ready agent of the gate {{ $labels.gate }}. Run taintkeeper status."` }}
        - alert: TaintkeeperWritesRefused
          expr: taintkeeper_problems{ {{- $own }}, reason="WriteRefused"} > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: {{ `"The API server refuses writes to {{ $value }} nodes, so their taints cannot change. Run taintkeeper status."` }}
        - alert: TaintkeeperGateRemoved
          expr: taintkeeper_problems{ {{- $own }}, reason="GateRemoved"} > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: {{ `"{{ $value }} nodes are shut by the taint of a deleted gate. Run taintkeeper status."` }}
        - alert: TaintkeeperCRDMissing
          expr: taintkeeper_problems{ {{- $own }}, reason="CRDMissing"} > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: A CRD is missing, so policies of its kind cannot be read. Run taintkeeper status.
        - alert: TaintkeeperGateTimeouts
          # The second half catches a series' first timeout, which increase() does not see.
          expr: >-
            increase(taintkeeper_gate_timeouts_total{ {{- $own -}} }[15m]) > 0
            or (taintkeeper_gate_timeouts_total{ {{- $own -}} } unless taintkeeper_gate_timeouts_total offset 15m)
          labels: {severity: warning}
          annotations:
            summary: {{ `"The gate {{ $labels.gate }} has timed out on a node. See the Events with the reason GateTimedOut."` }}
        - alert: TaintkeeperPolicyNotReady
          expr: taintkeeper_policy_ready{ {{- $own -}} } == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: {{ `"{{ $labels.policy }} is not in force. Its status says why."` }}
        - alert: TaintkeeperWritesFailing
          expr: rate(taintkeeper_write_errors_total{ {{- $own -}} }[10m]) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: {{ `"Writes of {{ $labels.loop }} keep failing. The log gives the cause."` }}
        - alert: TaintkeeperWatchesFailing
          expr: rate(taintkeeper_watch_errors_total{ {{- $own -}} }[5m]) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: {{ `"The view of {{ $labels.resource }} is out of date. The log gives the cause."` }}
        - alert: TaintkeeperCertificateExpiring
          expr: taintkeeper_certificate_expiry_timestamp_seconds{ {{- $own -}} } - time() < 7 * 86400
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: The webhook's certificate expires within a week and has not been renewed.
        - alert: TaintkeeperRuleWaiting
          expr: taintkeeper_rule_nodes{ {{- $own }}, state="waiting"} > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: {{ `"The rule {{ $labels.rule }} has been holding NoExecute back from {{ $value }} nodes."` }}
        - alert: TaintkeeperRemediationsWaiting
          expr: taintkeeper_remediations{ {{- $own }}, state="waiting"} > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: More nodes need remediation than maxRemediations allows.
        - alert: TaintkeeperRemediationTooLong
          expr: taintkeeper_remediation_oldest_age_seconds{ {{- $own -}} } > {{ .Values.alerts.remediationMaxHours }} * 3600
          labels: {severity: warning}
          annotations:
            summary: A node has been kept empty for too long. See kubectl get noderemediations.
{{- end }}
