# Replaces a worker whose gate has been timed out for five minutes. The gate needs `setNodeCondition: true`.
apiVersion: machine-deletion-remediation.medik8s.io/v1alpha1
kind: MachineDeletionRemediationTemplate
metadata: { name: replace, namespace: default }
spec:
  template: { spec: {} }
---
apiVersion: remediation.medik8s.io/v1alpha1
kind: NodeHealthCheck
metadata: { name: workers }
spec:
  selector:
    matchExpressions:
      - { key: node-role.kubernetes.io/control-plane, operator: DoesNotExist }
  # An agent that is broken everywhere must not have every node replaced.
  minHealthy: 80%
  # A list replaces the default one, so the two Ready entries are repeated.
  unhealthyConditions:
    - { type: StartupGateTimedOut, status: 'True', duration: 300s }
    - { type: Ready, status: 'False', duration: 300s }
    - { type: Ready, status: Unknown, duration: 300s }
  remediationTemplate:
    apiVersion: machine-deletion-remediation.medik8s.io/v1alpha1
    kind: MachineDeletionRemediationTemplate
    namespace: default
    name: replace
