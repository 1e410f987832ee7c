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

/** By the API group of the pool's node class. */
const PROVIDERS: Record<string, Provider> = {
  'eks.amazonaws.com': {
    labels: { 'eks.amazonaws.com/compute-type': 'auto' },
    onEveryNode: ['topology.k8s.aws/zone-id'],
    onSomeNodes: /^eks\.amazonaws\.com\/(instance-.+|nodeclass)$/,
    builtInPools: ['general-purpose', 'system'],
  },
  'karpenter.k8s.aws': { onEveryNode: ['topology.k8s.aws/zone-id', 'k8s.io/cloud-provider-aws'] },
  'karpenter.azure.com': {
    onEveryNode: ['kubernetes.azure.com/cluster', 'kubernetes.azure.com/mode', 'kubernetes.azure.com/role'],
    onSomeNodes: /^kubernetes\.azure\.com\//,
  },
};

export function providerOf(nodeClassGroup: string | undefined): Provider {
  return (nodeClassGroup && own(PROVIDERS, nodeClassGroup)) || {};
}
