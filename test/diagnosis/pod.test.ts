import { expect, test } from 'vitest';
import { diagnosePod } from '../../src/diagnosis/pod.ts';
import { describeAddition, PODS } from '../../src/diagnosis/wording/pods.ts';
import { trimNode } from '../../src/state/trim-node.ts';
import { admit, contextOf, ON_POOL } from '../admission/admit.ts';
import { affinity, daemonSet, gate, gateTaint, placement, pod, requirement, taint } from '../builders.ts';

const WEBHOOK = { registration: 'taintkeeper', resources: ['pods', 'daemonsets'] };
const OWNED = { ownerReferences: [{ kind: 'DaemonSet', name: 'cni' }] };
const inZone = (zone) => affinity([requirement('zone', 'In', zone)]);
const gated = contextOf([gate('cni')]);
const placed = contextOf([placement('ops', { inherit: ['nodeSelector', 'tolerations', 'nodeAffinity'] })], {
  ...ON_POOL,
  affinity: inZone('a'),
});

const node = (name, taints: any[] = [], metadata = {}) =>
  trimNode({ metadata: { name, ...metadata }, spec: { taints } } as never);

function explain(subject, context, state = {}) {
  const { given, findings } = diagnosePod({
    pod: subject,
    context,
    policyCreatedAt: new Map(),
    webhooks: [WEBHOOK],
    ...state,
  });
  return {
    given: given.map((each) => `${each.policy} ${describeAddition(each)}`),
    reasons: findings.map(({ type }) => PODS[type].reason),
    text: findings
      .flatMap((each) => [PODS[each.type].message(each as never), ...PODS[each.type].fix(each as never)])
      .join('\n'),
  };
}

test('an admitted pod shows what each policy gave it, and lacks nothing', () => {
  const authored = pod('web', { spec: { affinity: affinity([requirement('disk', 'Exists')]) } });
  expect(explain(admit(authored, placed).result, placed)).toMatchObject({
    given: [
      'PlacementPolicy/ops toleration dedicated=ops:NoSchedule',
      'PlacementPolicy/ops nodeSelector pool=ops',
      'PlacementPolicy/ops node affinity zone In (a)',
    ],
    reasons: [],
  });
});

test("the author's wider toleration is neither given nor missed", () => {
  const tolerant = pod('cni', { spec: { tolerations: [{ operator: 'Exists' }] } });
  expect(explain(tolerant, gated)).toMatchObject({ given: [], reasons: [] });
});

test('deleting a missed pod is advised only if something replaces it', () => {
  expect(explain(pod('cni'), gated).text).toMatch(
    /example.com\/cni=wait:NoSchedule of StartupGate\/cni. Either the webhook did not answer/,
  );
  expect(explain(pod('cni'), gated).text).not.toContain('kubectl');
  expect(explain(pod('cni', { metadata: OWNED }), gated).text).toContain('kubectl -n default delete pod cni');
});

const other = { matchLabels: { team: 'other' } };
test.each([
  [
    'PodPredatesPolicy',
    'before the policy',
    { metadata: { creationTimestamp: '2026-01-01T00:00:00Z' } },
    { policyCreatedAt: new Map([['StartupGate/cni', Date.parse('2026-02-01')]]) },
  ],
  ['PodIgnored', 'It lacks the toleration', { labels: { 'taintkeeper.dev/ignore': 'true' } }, {}],
  ['StaticPod', 'static pod', { metadata: { annotations: { 'kubernetes.io/config.mirror': 'x' } } }, {}],
  ['PodExcluded', 'The namespaceSelector', {}, { webhooks: [{ ...WEBHOOK, namespaceSelector: other }] }],
  ['PodExcluded', 'The objectSelector', {}, { webhooks: [{ ...WEBHOOK, objectSelector: other }] }],
  ['PodWebhookMissing', 'not registered for pods', {}, { webhooks: [{ ...WEBHOOK, resources: ['nodes'] }] }],
])('a pod that admission passed over is %s: %s', (reason, words, options, state) => {
  expect(explain(pod('cni', options), gated, state)).toMatchObject({
    reasons: [reason],
    text: expect.stringContaining(words),
  });
});

test("a DaemonSet's template is judged apart from its pod, unless a patch would not mend it", () => {
  const admitted = admit(pod('cni', { metadata: OWNED }), gated).result;
  expect(explain(admitted, gated, { daemonSet: daemonSet('cni') }).reasons).toEqual(['TemplateMissed']);
  const ignored = daemonSet('cni', { metadata: { labels: { 'taintkeeper.dev/ignore': 'true' } } });
  expect(explain(admitted, gated, { daemonSet: ignored }).reasons).toEqual([]);
  const onDelete = daemonSet('cni');
  onDelete.spec.updateStrategy = { type: 'OnDelete' };
  expect(explain(admitted, gated, { daemonSet: onDelete }).text).toContain('its pods stay');
});

test('a dry run and an overruled selector are notes, not misses', () => {
  expect(explain(pod('cni'), contextOf([gate('cni', { dryRun: true })])).reasons).toEqual(['PodDryRun']);
  const elsewhere = admit(pod('web', { spec: { nodeSelector: { pool: 'web' } } }), placed).result;
  expect(explain(elsewhere, placed).reasons).toEqual(['AdmissionWarning']);
});

test('nodes are grouped by what keeps the pod off, with its policy and the nearest toleration', () => {
  const gpu = taint('gpu=true:NoSchedule');
  const record = { version: 1, taints: [{ ...gpu, added: true, owners: [{ policy: 'NodeTaintRule/gpu' }] }] };
  const nodes = [
    node('c', [gpu], { annotations: { 'taintkeeper.dev/taints': JSON.stringify(record) } }),
    ...['b', 'a'].map((name) => node(name, [{ ...gateTaint('cni'), timeAdded: name }])),
  ];
  const subject = pod('web', { spec: { tolerations: [{ key: 'gpu', value: 'present' }] } });
  const { reasons, text } = explain(subject, gated, { unscheduled: { nodes } });
  expect(reasons).toEqual(['PodKeptOff', 'PodKeptOff']);
  expect(text).toMatch(/^The pod is kept off 2 of 3 nodes \(a, b\).*held by StartupGate\/cni/);
  expect(text).toMatch(/\(c\).*closest toleration is gpu=present.*held by NodeTaintRule\/gpu/);
});

test('a policy is blamed for its own selector and affinity only', () => {
  const subject = admit(
    pod('web', { spec: { affinity: affinity([requirement('disk', 'Exists')]) } }),
    placed,
  ).result;
  const on = (labels) =>
    explain(subject, placed, { unscheduled: { nodes: [node('a', [], { labels })] } }).text;
  expect(on({})).toMatch(/nodeSelector pool=ops.*comes from PlacementPolicy\/ops/);
  expect(on({ pool: 'ops', zone: 'b' })).toMatch(/affinity.*comes from PlacementPolicy\/ops/);
  expect(on({ pool: 'ops', zone: 'a' })).not.toContain('PlacementPolicy');
});

test('a pod that no taint or selector keeps off is still a problem', () => {
  const waiting = (unscheduled) => explain(pod('web'), gated, { unscheduled }).text;
  expect(waiting({ nodes: [node('a')], schedulerMessage: 'Insufficient cpu' })).toContain(
    'says: "Insufficient cpu"',
  );
  expect(waiting({ nodes: [] })).toContain('There is no node for the pod. No scheduler has reported on it.');
});
