# The chart's DaemonSet has no node selector, so it also targets Windows nodes, where its image cannot run.
apiVersion: taintkeeper.dev/v1alpha1
kind: StartupGate
metadata:
  name: fluent-bit
spec:
  taint: { key: startup-taint.cluster-autoscaler.kubernetes.io/fluent-bit, effect: NoSchedule }
  agents:
    - podSelector: { matchLabels: { app.kubernetes.io/name: fluent-bit } }
  nodeSelector:
    matchExpressions: [{ key: kubernetes.io/os, operator: NotIn, values: [windows] }]
  taintNewNodes: true
