# The label `app: falcon-sensor` would match the chart's clean-up DaemonSet too.
apiVersion: taintkeeper.dev/v1alpha1
kind: StartupGate
metadata:
  name: crowdstrike-falcon
spec:
  taint: { key: startup-taint.cluster-autoscaler.kubernetes.io/crowdstrike-falcon, effect: NoSchedule }
  agents:
    - podSelector: { matchLabels: { app.kubernetes.io/name: falcon-sensor } }
  nodeSelector:
    matchExpressions: [{ key: kubernetes.io/os, operator: NotIn, values: [windows] }]
  taintNewNodes: true
