# An agent that has no preset and tolerates no taint.
apiVersion: v1
kind: Namespace
metadata: { name: monitoring }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: node-exporter, namespace: monitoring }
spec:
  selector:
    matchLabels: { app: node-exporter }
  template:
    metadata:
      labels: { app: node-exporter }
    spec:
      nodeSelector: { kubernetes.io/os: linux }
      containers:
        - { name: exporter, image: node-exporter }
