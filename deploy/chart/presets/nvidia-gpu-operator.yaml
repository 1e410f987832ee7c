# No label marks a GPU node on every platform as it registers. Put the taint in the GPU pools,
# or add a nodeSelector for them and taintNewNodes.
apiVersion: taintkeeper.dev/v1alpha1
kind: StartupGate
metadata:
  name: nvidia-gpu-operator
spec:
  taint: { key: startup-taint.cluster-autoscaler.kubernetes.io/nvidia-gpu-operator, effect: NoSchedule }
  agents:
    - podSelector: { matchLabels: { app: nvidia-device-plugin-daemonset } }
  # The plugin targets a node only once the operator has labelled it. Until then, waitFor keeps the node closed.
  whenNoAgent: Skip
  waitFor:
    - resource: nvidia.com/gpu
  tolerate:
    - podSelector: { matchLabels: { app.kubernetes.io/name: node-feature-discovery } }
    - podSelector: { matchLabels: { app.kubernetes.io/component: nvidia-driver } }
    - podSelector:
        matchExpressions:
          - key: app
            operator: In
            values:
              - gpu-operator
              - nvidia-driver-daemonset
              - nvidia-container-toolkit-daemonset
              - nvidia-operator-validator
              - nvidia-cuda-validator
              - nvidia-device-plugin-validator
              - nvidia-device-plugin-mps-control-daemon
              - nvidia-mig-manager
              - gpu-feature-discovery
  # The driver may be compiled on the node.
  schedulingTimeout: 10m
  readinessTimeout: 30m
