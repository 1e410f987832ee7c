# istiod lifts this taint only where its untaint controller is on, so taintkeeper does.
# A pod that starts before the plugin can bypass the mesh, so a timeout keeps the node shut.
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
