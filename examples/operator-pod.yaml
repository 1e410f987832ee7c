# Used as taintkeeper's own pod when taintkeeper runs without a cluster.
apiVersion: v1
kind: Pod
metadata:
  name: taintkeeper-0
  namespace: taintkeeper
  labels:
    app.kubernetes.io/name: taintkeeper
spec:
  nodeSelector:
    pool: platform
  tolerations:
    - {key: dedicated, operator: Equal, value: platform, effect: NoSchedule}
  containers:
    - {name: taintkeeper, image: taintkeeper}
