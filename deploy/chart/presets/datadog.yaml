# The default gate. The label is on the Agent's DaemonSet for each OS.
apiVersion: taintkeeper.dev/v1alpha1
kind: StartupGate
metadata:
  name: datadog
spec:
  taint: { key: agent.datadoghq.com/not-ready, value: presence, effect: NoSchedule }
  agents:
    - podSelector: { matchLabels: { agent.datadoghq.com/component: agent } }
  tolerate:
    - podSelector: { matchLabels: { app.kubernetes.io/name: datadog-operator } }
    - podSelector:
        matchExpressions:
          - {
              key: agent.datadoghq.com/component,
              operator: In,
              values: [cluster-agent, cluster-checks-runner],
            }
