# values.schema.json describes each value, and docs/reference.md lists them.

# No image is published. Build the Dockerfile, push it, and name it here.
image:
  repository: taintkeeper
  tag: ''
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2
logLevel: info
extraArgs: []
extraEnv: []

# The StartupGate `datadog` and the PlacementPolicy `operator`.
defaultPolicies:
  datadog: true
  operator: true
# Ready-made gates for well-known agents, such as [cilium]. See docs/presets.md.
presets: []
# Your own policies, each with kind, metadata.name and spec.
policies: []

# Let NodeTaintRules taint nodes. Otherwise they are dry runs.
enableTaints: false
# Let gates with `onTimeout: Replace` delete Karpenter Nodes that were never initialised.
replaceNodes: false
# The most nodes in remediation at once: a number, or a percentage.
maxRemediations: 10%
# Add a missing toleration to a DaemonSet that a taint keeps off a node. This restarts its pods once.
repair: true

# Admission policies that limit what taintkeeper and kubelets may write.
fence:
  enabled: true

# An admission policy that taints new nodes even while taintkeeper is down.
backstop:
  enabled: false

webhook:
  # Policies: only pods that some policy can match go to the webhook. All: every pod does.
  scope: Policies
  failurePolicy: Ignore
  timeoutSeconds: 3
  namespaceSelector: {}
  objectSelector: {}
  # Send new Nodes to the webhook. Without this, taintNewNodes adds the taint a moment after a node joins.
  nodes: true
  annotations: {}

# By default, taintkeeper generates and renews its own certificates.
tls:
  certManager:
    enabled: false
    issuerRef: {}
  existingSecret: ''
  caBundle: ''
  clientCaConfigMap: ''

# Turn this on if the control plane cannot reach pod addresses.
hostNetwork: false
port: null
metricsPort: null

nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ''
podLabels: {}
podAnnotations: {}
# Sized for 5,000 nodes; see docs/performance.md.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 512Mi

podDisruptionBudget:
  enabled: true

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s

alerts:
  enabled: false
  labels: {}
  remediationMaxHours: 4
  runbookUrl: docs/troubleshooting.md

dashboard:
  enabled: false
  labels:
    grafana_dashboard: '1'

networkPolicy:
  enabled: false
  webhookFrom: []
  metricsFrom: []
