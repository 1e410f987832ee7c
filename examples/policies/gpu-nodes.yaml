# Keeps ordinary pods off nodes that offer GPUs.
apiVersion: taintkeeper.dev/v1alpha1
kind: NodeTaintRule
metadata:
  name: gpu-nodes
spec:
  rules:
    - name: has-gpu
      taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
      matchAny:
        # The GPU Operator sets this label before the device plugin starts.
        - matchFeatures:
            - feature: node.label
              matchExpressions:
                nvidia.com/gpu.present: {op: IsTrue}
        # Do not compare the count: it is 0 while the device plugin restarts.
        - matchFeatures:
            - feature: node.allocatable
              matchExpressions:
                nvidia.com/gpu: {op: Exists}
  tolerate:
    - podSelector: {matchLabels: {app: nvidia-device-plugin-daemonset}}
    - namespaceSelector: {matchLabels: {team: ml}}
