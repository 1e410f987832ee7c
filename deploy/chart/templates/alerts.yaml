{{- if .Values.alerts.enabled }}
{{- $own := printf `namespace="%s"` .Release.Namespace }}
{{- $runbook := .Values.alerts.runbookUrl | default "docs/troubleshooting.md" }}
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
            summary: No replica leads, so new nodes stay closed. Run taintkeeper doctor.
            runbook_url: {{ print $runbook "#taintkeeper-is-down" | quote }}
        - alert: TaintkeeperLeaderStalled
          expr: taintkeeper_leader_stalled_seconds{ {{- $own -}} } > 0
          for: 3m
          labels: {severity: critical}
          annotations:
            summary: The leader cannot read the cluster, so new nodes stay closed. Run taintkeeper doctor.
            runbook_url: {{ print $runbook "#taintkeeper-is-down" | quote }}
        - alert: TaintkeeperNodesStuck
          expr: taintkeeper_gate_nodes{ {{- $own }}, state=~"timed_out|stranded"} > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: {{ `"{{ $value }} nodes are {{ $labels.state }} behind the gate {{ $labels.gate }}. Run taintkeeper status."` }}
            runbook_url: {{ print $runbook "#a-node-is-stuck" | quote }}
        - alert: TaintkeeperReplacementsPaused
          expr: taintkeeper_problems{ {{- $own }}, reason="ReplacementsPaused"} > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: {{ `"{{ $value }} stuck nodes are not replaced, because three replacements in their NodePool did not help. Run taintkeeper status."` }}
            runbook_url: {{ print $runbook "#a-node-is-stuck" | quote }}
        - alert: TaintkeeperNodesUncovered
          expr: taintkeeper_gate_nodes{ {{- $own }}, state="uncovered"} > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: {{ `"{{ $value }} nodes are open without a Ready agent of the gate {{ $labels.gate }}. Run taintkeeper status."` }}
            runbook_url: {{ print $runbook "#an-agents-release-is-bad" | quote }}
        - alert: TaintkeeperWritesRefused
          expr: taintkeeper_problems{ {{- $own }}, reason="WriteRefused"} > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: {{ `"The API server refuses writes to {{ $value }} nodes, so their taints cannot change. Run taintkeeper status."` }}
            runbook_url: {{ print $runbook "#a-node-is-stuck" | quote }}
        - alert: TaintkeeperGateRemoved
          expr: taintkeeper_problems{ {{- $own }}, reason="GateRemoved"} > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: {{ `"{{ $value }} nodes are closed by the taint of a deleted gate. Run taintkeeper status."` }}
            runbook_url: {{ print $runbook "#a-node-is-stuck" | quote }}
        - alert: TaintkeeperCRDMissing
          expr: taintkeeper_problems{ {{- $own }}, reason="CRDMissing"} > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: A CRD is missing, so policies of its kind cannot be read. Run taintkeeper status.
            runbook_url: {{ print $runbook "#taintkeeper-reports-errors" | quote }}
        - alert: TaintkeeperGateTimeouts
          # The second half catches a series' first timeout, which increase() does not see.
          expr: >-
            increase(taintkeeper_gate_timeouts_total{ {{- $own -}} }[15m]) > 0
            or (taintkeeper_gate_timeouts_total{ {{- $own -}} } unless taintkeeper_gate_timeouts_total offset 15m)
          labels: {severity: warning}
          annotations:
            summary: {{ `"The gate {{ $labels.gate }} has timed out on a node. See the Events with the reason GateTimedOut."` }}
            runbook_url: {{ print $runbook "#an-agents-release-is-bad" | quote }}
        - alert: TaintkeeperPolicyNotReady
          expr: taintkeeper_policy_ready{ {{- $own -}} } == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: {{ `"{{ $labels.policy }} is not in force. Its status says why."` }}
            runbook_url: {{ print $runbook "#taintkeeper-reports-errors" | quote }}
        - alert: TaintkeeperWritesFailing
          expr: rate(taintkeeper_write_errors_total{ {{- $own -}} }[10m]) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: {{ `"Writes of {{ $labels.loop }} keep failing. The log gives the cause."` }}
            runbook_url: {{ print $runbook "#taintkeeper-reports-errors" | quote }}
        - alert: TaintkeeperWatchesFailing
          expr: rate(taintkeeper_watch_errors_total{ {{- $own -}} }[5m]) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: {{ `"taintkeeper cannot watch {{ $labels.resource }}, so it acts on old data. The log gives the cause."` }}
            runbook_url: {{ print $runbook "#taintkeeper-reports-errors" | quote }}
        - alert: TaintkeeperCertificateExpiring
          expr: taintkeeper_certificate_expiry_timestamp_seconds{ {{- $own -}} } - time() < 7 * 86400
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: The webhook's certificate expires within a week and has not been renewed.
            runbook_url: {{ print $runbook "#a-certificate-is-about-to-expire" | quote }}
        - alert: TaintkeeperRuleWaiting
          expr: taintkeeper_rule_nodes{ {{- $own }}, state="waiting"} > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: {{ `"The rule {{ $labels.rule }} is waiting to put its NoExecute taint on {{ $value }} nodes. Run taintkeeper status."` }}
            runbook_url: {{ print $runbook "#a-rule-or-a-remediation-is-waiting" | quote }}
        - alert: TaintkeeperRemediationsWaiting
          expr: taintkeeper_remediations{ {{- $own }}, state="waiting"} > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: More nodes need remediation than maxRemediations allows.
            runbook_url: {{ print $runbook "#a-rule-or-a-remediation-is-waiting" | quote }}
        - alert: TaintkeeperRemediationTooLong
          expr: taintkeeper_remediation_oldest_age_seconds{ {{- $own -}} } > {{ .Values.alerts.remediationMaxHours }} * 3600
          labels: {severity: warning}
          annotations:
            summary: A node has been in remediation for too long. Run kubectl get noderemediations.
            runbook_url: {{ print $runbook "#a-drain-does-not-finish" | quote }}
{{- end }}
