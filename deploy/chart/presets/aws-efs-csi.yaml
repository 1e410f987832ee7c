# The EFS driver's node pod removes this taint.
apiVersion: taintkeeper.dev/v1alpha1
kind: StartupGate
metadata:
  name: aws-efs-csi
spec:
  taint: { key: efs.csi.aws.com/agent-not-ready, effect: NoExecute }
  agents:
    - podSelector: { matchLabels: { app: efs-csi-node } }
  removal: External
