# Karpenter NodePools, cut down to what `init` and `plan` read.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: { name: general }
spec:
  template:
    spec:
      startupTaints:
        - { key: node.cilium.io/agent-not-ready, value: 'true', effect: NoExecute }
        - { key: ebs.csi.aws.com/agent-not-ready, effect: NoExecute }
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: { name: gpu }
spec:
  template:
    spec:
      requirements:
        - { key: karpenter.k8s.aws/instance-gpu-manufacturer, operator: In, values: [nvidia] }
      taints:
        - { key: nvidia.com/gpu, effect: NoSchedule }
      startupTaints:
        - { key: node.cilium.io/agent-not-ready, value: 'true', effect: NoExecute }
        - { key: ebs.csi.aws.com/agent-not-ready, effect: NoExecute }
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: { name: windows }
spec:
  template:
    spec:
      requirements:
        - { key: kubernetes.io/os, operator: In, values: [windows] }
      taints:
        - { key: node.kubernetes.io/os, value: windows, effect: NoSchedule }
