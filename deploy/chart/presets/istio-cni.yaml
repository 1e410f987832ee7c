# istiod removes this taint only if its untaint controller is on, so taintkeeper removes it.
# A pod that starts before the plugin can bypass the mesh, so a timeout keeps the node closed.
apiVersion: taintkeeper.dev/v1alpha1
kind: StartupGate
metadata:
  name: istio-cni
spec:
  taint: { key: cni.istio.io/not-ready, effect: NoSchedule }
  agents:
    - podSelector: { matchLabels: { k8s-app: istio-cni-node } }
  tolerate:
    - podSelector: { matchLabels: { app: istiod } }
  # Windows nodes have no plugin.
  whenNoAgent: Skip
  onTimeout: Keep
