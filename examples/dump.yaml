# A small cluster with no gates, cut down from `kubectl get nodes,pods,daemonsets -A -o yaml`. Try:
#   taintkeeper audit examples/dump.yaml --agent falco/falco
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: general-1
      creationTimestamp: '2026-03-02T09:00:00Z'
      labels: { eks.amazonaws.com/nodegroup: general }
    status:
      conditions: [{ type: Ready, status: 'True', lastTransitionTime: '2026-03-02T09:00:12Z' }]
  - apiVersion: v1
    kind: Node
    metadata:
      name: general-2
      creationTimestamp: '2026-03-02T09:10:00Z'
      labels: { eks.amazonaws.com/nodegroup: general }
    status:
      conditions: [{ type: Ready, status: 'True', lastTransitionTime: '2026-03-02T09:10:14Z' }]
  - apiVersion: v1
    kind: Node
    metadata:
      name: batch-1
      creationTimestamp: '2026-03-02T09:20:00Z'
      labels: { eks.amazonaws.com/nodegroup: batch }
    status:
      conditions: [{ type: Ready, status: 'True', lastTransitionTime: '2026-03-02T09:20:11Z' }]
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: { namespace: falco, name: falco }
    spec:
      selector: { matchLabels: { app: falco } }
      template:
        metadata: { labels: { app: falco } }
        spec: { containers: [{ name: falco, image: falco }] }
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: { namespace: logging, name: vector }
    spec:
      selector: { matchLabels: { app: vector } }
      template:
        metadata: { labels: { app: vector } }
        spec: { containers: [{ name: vector, image: vector }] }
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: { namespace: kube-system, name: kube-proxy }
    spec:
      selector: { matchLabels: { app: kube-proxy } }
      template:
        metadata: { labels: { app: kube-proxy } }
        spec: { containers: [{ name: kube-proxy, image: kube-proxy }], tolerations: [{ operator: Exists }] }
  - apiVersion: v1
    kind: Pod
    metadata: { namespace: falco, name: falco-1, ownerReferences: [{ kind: DaemonSet, name: falco }] }
    spec: { nodeName: general-1 }
    status: { conditions: [{ type: Ready, status: 'True', lastTransitionTime: '2026-03-02T09:00:43Z' }] }
  - apiVersion: v1
    kind: Pod
    metadata: { namespace: falco, name: falco-2, ownerReferences: [{ kind: DaemonSet, name: falco }] }
    spec: { nodeName: general-2 }
    status: { conditions: [{ type: Ready, status: 'True', lastTransitionTime: '2026-03-02T09:10:47Z' }] }
  - apiVersion: v1
    kind: Pod
    metadata: { namespace: falco, name: falco-3, ownerReferences: [{ kind: DaemonSet, name: falco }] }
    spec: { nodeName: batch-1 }
    status: { conditions: [{ type: Ready, status: 'True', lastTransitionTime: '2026-03-02T09:21:09Z' }] }
  - apiVersion: v1
    kind: Pod
    metadata: { namespace: logging, name: vector-1, ownerReferences: [{ kind: DaemonSet, name: vector }] }
    spec: { nodeName: general-1 }
    status: { conditions: [{ type: Ready, status: 'True', lastTransitionTime: '2026-03-02T09:00:21Z' }] }
  - apiVersion: v1
    kind: Pod
    metadata: { namespace: logging, name: vector-2, ownerReferences: [{ kind: DaemonSet, name: vector }] }
    spec: { nodeName: general-2 }
    status: { conditions: [{ type: Ready, status: 'True', lastTransitionTime: '2026-03-02T09:10:24Z' }] }
  - apiVersion: v1
    kind: Pod
    metadata: { namespace: logging, name: vector-3, ownerReferences: [{ kind: DaemonSet, name: vector }] }
    spec: { nodeName: batch-1 }
    status: { conditions: [{ type: Ready, status: 'True', lastTransitionTime: '2026-03-02T09:20:19Z' }] }
  - apiVersion: v1
    kind: Pod
    metadata: { namespace: kube-system, name: kube-proxy-1, ownerReferences: [{ kind: DaemonSet, name: kube-proxy }] }
    spec: { nodeName: general-1 }
    status: { conditions: [{ type: Ready, status: 'True', lastTransitionTime: '2026-03-02T09:00:05Z' }] }
  - apiVersion: v1
    kind: Pod
    metadata: { namespace: kube-system, name: kube-proxy-2, ownerReferences: [{ kind: DaemonSet, name: kube-proxy }] }
    spec: { nodeName: general-2 }
    status: { conditions: [{ type: Ready, status: 'True', lastTransitionTime: '2026-03-02T09:10:06Z' }] }
  - apiVersion: v1
    kind: Pod
    metadata: { namespace: kube-system, name: kube-proxy-3, ownerReferences: [{ kind: DaemonSet, name: kube-proxy }] }
    spec: { nodeName: batch-1 }
    status: { conditions: [{ type: Ready, status: 'True', lastTransitionTime: '2026-03-02T09:20:04Z' }] }
  - apiVersion: v1
    kind: Pod
    metadata: { namespace: shop, name: checkout-0, ownerReferences: [{ kind: StatefulSet, name: checkout }] }
    spec: { nodeName: general-1 }
    status: { containerStatuses: [{ state: { running: { startedAt: '2026-03-02T09:00:26Z' } } }] }
  - apiVersion: v1
    kind: Pod
    metadata: { namespace: shop, name: checkout-1, ownerReferences: [{ kind: StatefulSet, name: checkout }] }
    spec: { nodeName: general-2 }
    status: { containerStatuses: [{ state: { running: { startedAt: '2026-03-02T09:10:22Z' } } }] }
  - apiVersion: v1
    kind: Pod
    metadata: { namespace: shop, name: checkout-2, ownerReferences: [{ kind: StatefulSet, name: checkout }] }
    spec: { nodeName: general-2 }
    status: { containerStatuses: [{ state: { running: { startedAt: '2026-03-02T09:15:00Z' } } }] }
  - apiVersion: v1
    kind: Pod
    metadata: { namespace: billing, name: invoices-x7k2p, ownerReferences: [{ kind: Job, name: invoices }] }
    spec: { nodeName: batch-1 }
    status: { containerStatuses: [{ state: { terminated: { startedAt: '2026-03-02T09:20:25Z' } } }] }
