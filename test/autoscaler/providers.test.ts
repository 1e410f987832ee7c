import { expect, test } from 'vitest';
import { possibleLabels } from '../../src/autoscaler/node-pools.ts';
import { inventoryOf, nodePool } from '../rehearsal/inventories.ts';

const poolOf = (name, group) => inventoryOf([nodePool(name, { nodeClassRef: { group } })]).nodePools[0]!;

test.each([
  ['eks.amazonaws.com', 'eks.amazonaws.com/compute-type', [true]],
  ['eks.amazonaws.com', 'eks.amazonaws.com/instance-gpu-name', [false, true]],
  ['eks.amazonaws.com', 'eks.amazonaws.com/nodeclass', [true]],
  ['eks.amazonaws.com', 'topology.ebs.csi.eks.amazonaws.com/zone', [true]],
  ['eks.amazonaws.com', 'k8s.io/cloud-provider-aws', [true]],
  ['eks.amazonaws.com', 'eks.amazonaws.com/capacity-reservation-id', [false, true]],
  ['karpenter.k8s.aws', 'karpenter.k8s.aws/ec2nodeclass', [true]],
  ['karpenter.k8s.aws', 'failure-domain.beta.kubernetes.io/zone', [true]],
  ['karpenter.k8s.aws', 'node.kubernetes.io/windows-build', [false, true]],
  ['karpenter.azure.com', 'kubernetes.azure.com/kubelet-identity-client-id', [true]],
  ['karpenter.k8s.aws', 'eks.amazonaws.com/compute-type', [false]],
  ['karpenter.azure.com', 'kubernetes.azure.com/cluster', [true]],
  ['example.com', 'karpenter.sh/registered', [true]],
  ['example.com', 'karpenter.sh/initialized', [false]],
])('whether a closed node of a pool of %s has %s', (group, key, ways) => {
  const sets = possibleLabels(poolOf('pool', group), [{ key, operator: 'Exists' }]);
  expect(new Set(sets.map((labels) => key in labels))).toEqual(new Set(ways));
});

test("only EKS Auto Mode's built-in pools cannot be changed", () => {
  expect(poolOf('system', 'eks.amazonaws.com').isReadOnly).toBe(true);
  expect(poolOf('mine', 'eks.amazonaws.com').isReadOnly).toBeFalsy();
  expect(poolOf('system', 'karpenter.k8s.aws').isReadOnly).toBeFalsy();
});
