# Two gates in order: Cilium first, then a sensor that needs the network.
# Cilium's operator removes Cilium's taint, so it must tolerate the sensor's taint.
# If the sensor is not Ready in time, the node stays closed.
apiVersion: taintkeeper.dev/v1alpha1
kind: StartupGate
metadata:
  name: cilium
spec:
  taint: {key: node.cilium.io/agent-not-ready, effect: NoExecute}
  agents:
    - namespace: kube-system
      podSelector: {matchLabels: {k8s-app: cilium}}
  tolerate:
    - namespace: kube-system
      podSelector: {matchLabels: {io.cilium/app: operator}}
  removal: External
---
apiVersion: taintkeeper.dev/v1alpha1
kind: StartupGate
metadata:
  name: sensor
spec:
  # Cluster Autoscaler knows this prefix, so it needs no flag.
  taint: {key: startup-taint.cluster-autoscaler.kubernetes.io/sensor}
  agents:
    - podSelector: {matchLabels: {app: security-sensor}}
  tolerate:
    - namespace: kube-system
      podSelector: {matchLabels: {k8s-app: kube-proxy}}
  after: [cilium]
  taintNewNodes: true
  settleTime: 2s
  onTimeout: Keep
