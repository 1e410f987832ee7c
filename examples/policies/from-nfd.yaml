# This was a NodeFeatureRule. Only apiVersion and kind have changed.
# If NFD sets these taints today, follow "Moving from NFD" in docs/taint-rules.md, or pods can be scheduled during the move.
# Check the keys first: NFD drops a taint whose key has no prefix, but taintkeeper sets it.
apiVersion: taintkeeper.dev/v1alpha1
kind: NodeTaintRule
metadata:
  name: dummy
spec:
  rules:
    - name: dummy-module
      labels:
        example.com/dummy: "true"
      taints:
        - {key: example.com/foo, value: abc, effect: NoSchedule}
        - {key: example.com/bar, value: abc, effect: NoSchedule}
      matchFeatures:
        - feature: kernel.loadedmodule
          matchExpressions:
            dummy: {op: Exists}
