import { expect, test } from 'vitest';
import { possibleLabels, trimNodePool } from '../../src/autoscaler/node-pools.ts';
import { requirementsIn, whyNotSelected } from '../../src/scheduling/affinity.ts';
import { requirement } from '../builders.ts';

const CPU = 'karpenter.k8s.aws/instance-cpu';
const requirements = [
  requirement('size', 'In', 's', 'm'),
  requirement('tenant', 'Exists'),
  requirement('kubernetes.io/arch', 'NotIn', 'arm64'),
  requirement(CPU, 'Gte', '4'),
];
const template = { metadata: { labels: { team: 'a' } }, spec: { requirements } };
const pool = trimNodePool({ metadata: { name: 'p' }, spec: { template } });
const having = (...matchExpressions) => ({ terms: [{ matchExpressions }] });
const poolMayHave = (of, ...constraints) =>
  possibleLabels(of, constraints.flatMap(requirementsIn)).some((labels) =>
    constraints.every((each) => !whyNotSelected(each, { name: 'n', labels })),
  );

test.each([
  ['size', 'In', ['m'], true],
  ['size', 'NotIn', ['s', 'm'], false],
  ['tenant', 'In', ['x'], true],
  ['tenant', 'DoesNotExist', [], false],
  ['team', 'In', ['a'], true],
  ['undefined', 'Exists', [], false],
  ['undefined', 'NotIn', ['x'], true],
  ['karpenter.sh/nodepool', 'NotIn', ['p'], false],
  ['beta.kubernetes.io/arch', 'In', ['arm64'], false],
  ['kubernetes.io/os', 'In', ['windows'], false],
  ['topology.kubernetes.io/zone', 'In', ['z'], true],
  [CPU, 'Lt', ['5'], true],
  [CPU, 'Lt', ['4'], false],
])('a pool can make a node with %s %s %j: %s', (key, operator, values, expected) => {
  expect(poolMayHave(pool, having({ key, operator, values }))).toBe(expected);
});

test('all constraints must hold on the same node', () => {
  expect(poolMayHave(pool, { nodeSelector: { size: 's' } }, having(requirement('size', 'In', 'm')))).toBe(
    false,
  );
});
