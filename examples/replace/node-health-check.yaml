# Drains, and then replaces, a worker that has been down, or whose gate has been timed out, for five minutes.
# The gate needs `setNodeCondition: true`.
apiVersion: taintkeeper.dev/v1alpha1
kind: NodeRemediationTemplate
metadata: { name: drain }
spec:
  template: { spec: {} }
---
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
  # Without this limit, an agent that is broken everywhere would get every node replaced.
  minHealthy: 80%
  # A list replaces the default one, so the two Ready entries are repeated.
  unhealthyConditions:
    - { type: StartupGateTimedOut, status: 'True', duration: 300s }
    - { type: Ready, status: 'False', duration: 300s }
    - { type: Ready, status: Unknown, duration: 300s }
  escalatingRemediations:
    # This step only drains the node. The next step begins at the timeout, even if a PodDisruptionBudget still blocks the drain.
    - order: 1
      timeout: 10m
      remediationTemplate:
        apiVersion: taintkeeper.dev/v1alpha1
        kind: NodeRemediationTemplate
        name: drain
    - order: 2
      timeout: 30m
      remediationTemplate:
        apiVersion: machine-deletion-remediation.medik8s.io/v1alpha1
        kind: MachineDeletionRemediationTemplate
        namespace: default
        name: replace
