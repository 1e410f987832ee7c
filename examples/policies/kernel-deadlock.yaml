# Evicts the pods from nodes on which node-problem-detector reports a deadlock, two nodes at a time.
apiVersion: taintkeeper.dev/v1alpha1
kind: NodeTaintRule
metadata:
  name: kernel-deadlock
spec:
  rules:
    - name: deadlock
      taints: [{key: example.com/kernel-deadlock, effect: NoExecute}]
      matchFeatures:
        - feature: node.condition
          matchExpressions:
            KernelDeadlock: {op: In, value: ["True"]}
  # The detector must keep running, or nothing would ever clear the condition.
  tolerate:
    - podSelector: {matchLabels: {app: node-problem-detector}}
  maxNoExecuteNodes: 2
