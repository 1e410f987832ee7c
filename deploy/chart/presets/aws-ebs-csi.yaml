# The EBS driver's node pod removes this taint.
apiVersion: taintkeeper.dev/v1alpha1
kind: StartupGate
metadata:
  name: aws-ebs-csi
spec:
  taint: { key: ebs.csi.aws.com/agent-not-ready, effect: NoExecute }
  agents:
    - podSelector: { matchLabels: { app: ebs-csi-node } }
  removal: External
