import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PRESETS } from '../../src/policy/presets.ts';
import { withPolicies } from '../../src/rehearsal/inventory.ts';
import { asPolicy, propose } from '../../src/proposal/propose.ts';
import { passes, rehearse } from '../../src/rehearsal/rehearse.ts';
import { daemonSet, requirement, taint } from '../builders.ts';
import { nodeManifest } from '../harness/kubelet.ts';
import { inventoryOf } from '../rehearsal/inventories.ts';
import { agent, karpenter, nodePool } from './proposals.ts';

const SETUP = 'example.com/not-ready';
const AGENTS = [
  ...PRESETS.map(({ name, spec }) => ({ key: spec.taint.key, objects: agent(name) })),
  {
    key: SETUP,
    objects: [
      daemonSet('setup', {
        spec: {
          nodeSelector: { 'kubernetes.io/arch': 'amd64' },
          tolerations: [{ key: SETUP, operator: 'Exists' }],
        },
      }),
    ],
  },
];

const group = fc.record({
  isPool: fc.boolean(),
  os: fc.constantFrom('linux', 'linux', 'windows'),
  arches: fc.subarray(['amd64', 'arm64'], { minLength: 1 }),
  taints: fc.constantFrom(
    [],
    [],
    ['team=a:NoSchedule'],
    ['nvidia.com/gpu:NoSchedule'],
    ['node.kubernetes.io/os=windows:NoSchedule'],
  ),
  carried: fc.array(
    fc.tuple(fc.nat(), fc.constantFrom(':NoSchedule', '=presence:NoSchedule', '=true:NoExecute')),
    { maxLength: 2 },
  ),
});

/** Only a NodePool can be mended by what `init` prints, so a node group sets a taint only where agents can run. */
function objectOf({ isPool, os, arches, taints, carried }, name, keys) {
  const ways = new Map<string, string>(carried.map(([index, way]) => [keys[index % keys.length], way]));
  const startupTaints = [...ways].map(([key, way]) => key + way);
  if (isPool) {
    const requirements = [
      requirement('kubernetes.io/os', 'In', os),
      requirement('kubernetes.io/arch', 'In', ...arches),
    ];
    return nodePool(name, { requirements, taints, startupTaints });
  }
  const labels = {
    'eks.amazonaws.com/nodegroup': name,
    'kubernetes.io/os': os,
    'kubernetes.io/arch': arches[0],
  };
  const isPlain = os === 'linux' && taints.length === 0;
  return nodeManifest(name, { labels, taints: (isPlain ? startupTaints : taints).map(taint) });
}

test('what init proposes passes plan, once the NodePools are mended as it says', () => {
  const clusters = fc.tuple(
    fc.subarray(AGENTS, { minLength: 1 }),
    fc.array(group, { minLength: 1, maxLength: 4 }),
    fc.constantFrom({}, { all: true }),
    fc.constantFrom([], [karpenter('1.12.0')], [karpenter('1.13.0')]),
  );
  const property = fc.property(clusters, ([agents, groups, choice, autoscalers]) => {
    const keys = agents.map(({ key }) => key);
    const inventory = inventoryOf([
      ...agents.flatMap(({ objects }) => objects),
      ...autoscalers,
      nodePool('general'),
      ...groups.map((each, index) => objectOf(each, `g${index}`, keys)),
    ]);
    const { drafts, notes, advice } = propose(inventory, choice);
    const patches = advice.findings.filter((each) => each.type === 'pool-taints');
    const isGivenUp = (key) =>
      notes.some((note) => note.includes(key) && note.includes('no agent of the preset'));
    const nodePools = inventory.nodePools
      .map((pool) => ({ ...pool, ...patches.find((each) => each.pool === pool.name)?.lists }))
      .map((pool) => ({ ...pool, startupTaints: pool.startupTaints.filter(({ key }) => !isGivenUp(key)) }));
    const adopted = withPolicies({ ...inventory, nodePools }, drafts.map(asPolicy));
    const rehearsal = rehearse(adopted);
    const problems = rehearsal.findings
      .filter(({ severity }) => severity === 'problem')
      .map(({ message }) => message);
    expect([problems, passes(rehearsal)]).toEqual([[], true]);
    expect(propose(adopted, choice).drafts.filter(({ name }) => name !== 'datadog')).toEqual([]);
  });
  fc.assert(property, { seed: 13, numRuns: 100 });
});
