# The chart's DaemonSet has no node selector, so it also targets Windows nodes, where its image cannot run.
apiVersion: taintkeeper.dev/v1alpha1
kind: StartupGate
metadata:
  name: fluent-bit
spec:
  taint: { key: startup-taint.cluster-autoscaler.kubernetes.io/fluent-bit, effect: NoSchedule }
  agents:
    # One entry for the three charts, since every entry must have a pod on the node.
    - podSelector:
        matchExpressions:
          - {
              key: app.kubernetes.io/name,
              operator: In,
              values: [fluent-bit, fluent-bit-collector, aws-for-fluent-bit],
            }
  nodeSelector:
    matchExpressions: [{ key: kubernetes.io/os, operator: NotIn, values: [windows] }]
  taintNewNodes: true
