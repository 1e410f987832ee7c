# The default gate. The label is on the Agent's DaemonSet for each OS.
apiVersion: taintkeeper.dev/v1alpha1
kind: StartupGate
metadata:
  name: datadog
spec:
  taint: { key: agent.datadoghq.com/not-ready, value: presence, effect: NoSchedule }
  agents:
    - podSelector: { matchLabels: { agent.datadoghq.com/component: agent } }
