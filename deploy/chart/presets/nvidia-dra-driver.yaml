# Use this instead of `nvidia-gpu-operator`, where the GPU Operator serves GPUs through DRA and no resource becomes allocatable.
# It has that preset's taint, so moving from one to the other changes no pool.
apiVersion: taintkeeper.dev/v1alpha1
kind: StartupGate
metadata:
  name: nvidia-dra-driver
spec:
  taint: { key: startup-taint.cluster-autoscaler.kubernetes.io/nvidia-gpu-operator, effect: NoSchedule }
  agents:
    - podSelector: { matchLabels: { app: nvidia-dra-driver-kubelet-plugin } }
  # The plugin targets a node only once the operator has labelled it. Until then, waitFor keeps the node closed.
  whenNoAgent: Skip
  waitFor:
    - draDriver: gpu.nvidia.com
  tolerate:
    - podSelector: { matchLabels: { app.kubernetes.io/name: node-feature-discovery } }
    - podSelector: { matchLabels: { app.kubernetes.io/component: nvidia-driver } }
    - podSelector:
        matchExpressions: [{ key: app, operator: In, values: [gpu-operator, nvidia-driver-daemonset] }]
  # The driver may be compiled on the node.
  schedulingTimeout: 10m
  readinessTimeout: 30m
