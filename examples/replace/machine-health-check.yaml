# Makes Cluster API replace a worker whose gate has been timed out for five minutes. The gate needs `setNodeCondition: true`.
# Apply it to the management cluster, in the Cluster's namespace, with your own names for the Cluster and the MachineDeployment.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata: { name: workers, namespace: default }
spec:
  clusterName: my-cluster
  selector:
    matchLabels: { cluster.x-k8s.io/deployment-name: my-cluster-workers }
  checks:
    unhealthyNodeConditions:
      - { type: StartupGateTimedOut, status: 'True', timeoutSeconds: 300 }
      - { type: Ready, status: 'False', timeoutSeconds: 300 }
      - { type: Ready, status: Unknown, timeoutSeconds: 300 }
  remediation:
    # Without this limit, an agent that is broken everywhere would get every node replaced.
    triggerIf: { unhealthyLessThanOrEqualTo: 20% }
