import { expect, test } from 'vitest';
import { API_VERSION } from '../../src/policy/names.ts';
import { asPolicy } from '../../src/proposal/propose.ts';
import { passes } from '../../src/rehearsal/rehearse.ts';
import { app, daemonSet, gate, gateTaint, taint, workload } from '../builders.ts';
import { nodeManifest } from '../harness/kubelet.ts';
import { agent, proposed } from '../proposal/proposals.ts';
import { findingOf, nodePool, outcomesOf, ownDeployment, rehearsed } from './inventories.ts';

const UNINITIALIZED = taint('node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule');
const NODE = nodeManifest('first', { taints: [UNINITIALIZED, gateTaint('a')] });
const POOL = nodePool('pool', { startupTaints: [gateTaint('a')] });
const AGENT = daemonSet('a', { spec: { tolerations: [{ operator: 'Exists' }] } });
const KEEP = gate('a', { onTimeout: 'Keep' });
const REFUSING = { annotations: { 'taintkeeper.dev/repair': 'false' } };

const controller = (kind, { name = 'ccm', spec = {}, ...options }: any = {}) =>
  workload(kind, name, { ...options, spec: { tolerations: [UNINITIALIZED], ...spec } });

test.each(['ccm', 'any-name'])('the DaemonSet %s is rolled, gets on, and the node opens', (name) => {
  const result = rehearsed(NODE, KEEP, AGENT, controller('DaemonSet', { name }));
  expect([passes(result), result.rolls, result.findings]).toEqual([true, [`default/${name}`], []]);
  expect(result.groups[0]?.timeline.slice(1).map(({ type, names }) => `${type} ${names.join()}`)).toEqual([
    `rolls default/${name}`,
    `starts ${['default/a', `default/${name}`].join()}`,
    `lifted ${UNINITIALIZED.key}=true:NoSchedule`,
    'opens a',
  ]);
});

test.each([
  ['it refuses repair', [controller('DaemonSet', { metadata: REFUSING })]],
  ['it is ignored', [controller('DaemonSet', { labels: { 'taintkeeper.dev/ignore': 'true' } })]],
  [
    'repair is off',
    [controller('DaemonSet'), ownDeployment({ containers: [{ name: 'main', args: ['--no-repair'] }] })],
  ],
  [
    'a whitelist forbids the toleration',
    [
      controller('DaemonSet'),
      {
        apiVersion: 'v1',
        kind: 'Namespace',
        metadata: {
          name: 'default',
          annotations: {
            'scheduler.alpha.kubernetes.io/tolerationsWhitelist': JSON.stringify([UNINITIALIZED]),
          },
        },
      },
    ],
  ],
])('the node is stuck, and the controller is named, where %s', (_, objects) => {
  const result = rehearsed(NODE, KEEP, AGENT, ...objects);
  expect([Object.values(outcomesOf(result)), result.rolls]).toEqual([['stuck, a stuck'], []]);
  expect(findingOf(result, 'TaintNeverLifted').message).toContain('cloud controller default/ccm');
  expect(findingOf(result, 'KeptOffByTaint').fix).toContain('key: example.com/a');
});

test('a controller that runs on other nodes initialises this one without being rolled', () => {
  const elsewhere = controller('DaemonSet', {
    metadata: REFUSING,
    spec: { nodeSelector: { role: 'control' } },
  });
  const result = rehearsed(NODE, KEEP, AGENT, elsewhere);
  expect([passes(result), result.rolls]).toEqual([true, []]);
});

test.each(['Keep', 'Remove'])('a Deployment with no other place fails the plan under %s', (onTimeout) => {
  const result = rehearsed(POOL, gate('a', { onTimeout }), AGENT, controller('Deployment'));
  expect(result.coldStart).toMatchObject({ outcome: 'deadlocks', lockedOut: ['default/ccm'] });
  expect(findingOf(result, 'ColdStartDeadlock').fix).toMatch(/startupgate a .*tolerate/);
});

test.each([
  ['an entry in tolerate', [gate('a', { tolerate: [app('ccm')] })]],
  ['a group with no gate', [KEEP, nodePool('system')]],
])('%s gives the Deployment a place', (_, objects) => {
  expect(passes(rehearsed(POOL, AGENT, controller('Deployment'), ...objects))).toBe(true);
});

test('init lets the Deployment through, and not the DNS that tolerates the same taint', () => {
  const objects = [
    nodePool('pool'),
    ...agent('datadog'),
    controller('Deployment'),
    controller('Deployment', { name: 'coredns' }),
  ];
  const { specs, proposal } = proposed(objects);
  expect(specs.datadog.tolerate.filter(({ namespace }) => namespace)).toEqual([
    { namespace: 'default', ...app('ccm') },
  ]);
  const policies = proposal.drafts.map((draft) => ({ apiVersion: API_VERSION, ...asPolicy(draft) }));
  expect(passes(rehearsed(...objects, ...policies))).toBe(true);
});

test('init says what to add to a gate that exists, until it is there', () => {
  const notesWith = (existing) => proposed([POOL, AGENT, controller('Deployment'), existing]).notes;
  expect(notesWith(KEEP)).toContain('Add to tolerate in StartupGate/a');
  expect(notesWith(gate('a', { tolerate: [app('ccm')] }))).not.toContain('Add to tolerate');
});
