// What each provider's Karpenter does that a NodePool does not state.
import { own, type Labels } from '../scheduling/objects.ts';

export interface Provider {
  /** On every node, with these values. */
  labels?: Labels;
  /** On every node, with a value that cannot be foreseen. */
  onEveryNode?: readonly string[];
  /** Labels that depend on the instance type or the node class. */
  onSomeNodes?: RegExp;
  /** The pools that the platform makes, and that a user cannot change. */
  builtInPools?: readonly string[];
}

const ON_AWS = ['topology.k8s.aws/zone-id', 'k8s.io/cloud-provider-aws'];

/** By the API group of the pool's node class. */
const PROVIDERS: Record<string, Provider> = {
  'eks.amazonaws.com': {
    labels: { 'eks.amazonaws.com/compute-type': 'auto' },
    onEveryNode: [...ON_AWS, 'eks.amazonaws.com/nodeclass', 'topology.ebs.csi.eks.amazonaws.com/zone'],
    onSomeNodes: /^eks\.amazonaws\.com\/(instance|capacity-reservation)-/,
    builtInPools: ['general-purpose', 'system'],
  },
  'karpenter.k8s.aws': { onEveryNode: [...ON_AWS, 'karpenter.k8s.aws/ec2nodeclass'] },
  'karpenter.azure.com': {
    labels: { 'kubernetes.azure.com/role': 'agent' },
    onEveryNode: ['cluster', 'mode', 'kubelet-identity-client-id'].map(
      (name) => `kubernetes.azure.com/${name}`,
    ),
    onSomeNodes: /^kubernetes\.azure\.com\//,
  },
};

export function providerOf(nodeClassGroup: string | undefined): Provider {
  return (nodeClassGroup && own(PROVIDERS, nodeClassGroup)) || {};
}
