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

defaultPolicies:
  datadog: true
  operator: true
presets: []
policies: []

enableTaints: false
replaceNodes: false
maxRemediations: 10%
repair: true

fence:
  enabled: true

backstop:
  enabled: false

webhook:
  scope: Policies
  failurePolicy: Ignore
  timeoutSeconds: 3
  namespaceSelector: {}
  objectSelector: {}
  nodes: true
  annotations: {}

tls:
  certManager:
    enabled: false
    issuerRef: {}
  existingSecret: ''
  caBundle: ''
  clientCaConfigMap: ''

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

dashboard:
  enabled: false
  labels:
    grafana_dashboard: '1'

networkPolicy:
  enabled: false
  webhookFrom: []
  metricsFrom: []
