# For `taintkeeper plan`: two pools, two gates and three DaemonSets. The GPU pool's taint keeps the sensor off.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: { name: general }
spec:
  template:
    spec:
      startupTaints:
        - { key: example.com/cni, effect: NoExecute }
        - { key: example.com/sensor, effect: NoSchedule }
---
apiVersion: v1
kind: Node
metadata: { name: gpu }
spec:
  taints:
    - { key: nvidia.com/gpu, effect: NoSchedule }
---
apiVersion: taintkeeper.dev/v1alpha1
kind: StartupGate
metadata: { name: cni }
spec:
  taint: { key: example.com/cni, effect: NoExecute }
  agents: [{ podSelector: { matchLabels: { app: cni } } }]
  removal: External
---
apiVersion: taintkeeper.dev/v1alpha1
kind: StartupGate
metadata: { name: sensor }
spec:
  taint: { key: example.com/sensor }
  agents: [{ podSelector: { matchLabels: { app: sensor } } }]
  after: [cni]
  taintNewNodes: true
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: cni, namespace: kube-system }
spec:
  selector: { matchLabels: { app: cni } }
  template:
    metadata: { labels: { app: cni } }
    spec:
      containers: [{ name: main, image: cni }]
      tolerations: [{ operator: Exists }]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: sensor, namespace: kube-system }
spec:
  selector: { matchLabels: { app: sensor } }
  template:
    metadata: { labels: { app: sensor } }
    spec:
      containers: [{ name: main, image: sensor }]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: logs, namespace: kube-system }
spec:
  selector: { matchLabels: { app: logs } }
  template:
    metadata: { labels: { app: logs } }
    spec:
      containers: [{ name: main, image: logs }]
