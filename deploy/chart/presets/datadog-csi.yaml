# Shares the taint of the gate `datadog`, so a node opens when the Agent and the CSI driver are both Ready.
apiVersion: taintkeeper.dev/v1alpha1
kind: StartupGate
metadata:
  name: datadog-csi
spec:
  taint: { key: agent.datadoghq.com/not-ready, value: presence, effect: NoSchedule }
  agents:
    - podSelector: { matchLabels: { app: datadog-csi-driver-node-server } }
  tolerate:
    - podSelector: { matchLabels: { agent.datadoghq.com/component: cluster-agent } }
  nodeSelector:
    matchExpressions: [{ key: kubernetes.io/os, operator: NotIn, values: [windows] }]
