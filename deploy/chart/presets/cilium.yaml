# Cilium's operator removes this taint, and tolerates only the keys that its chart names.
apiVersion: taintkeeper.dev/v1alpha1
kind: StartupGate
metadata:
  name: cilium
spec:
  taint: { key: node.cilium.io/agent-not-ready, effect: NoExecute }
  agents:
    - podSelector: { matchLabels: { k8s-app: cilium } }
  tolerate:
    - podSelector: { matchLabels: { io.cilium/app: operator } }
  removal: External
