import { expect, test } from 'vitest';
import { summarize } from '../../src/diagnosis/cluster.ts';
import { doctorFindings } from '../../src/diagnosis/doctor.ts';
import { explainGate } from '../../src/diagnosis/gate-explanation.ts';
import { describeAll } from '../../src/diagnosis/wording/table.ts';
import { gate, gateTaint } from '../builders.ts';
import { formatTaint } from '../../src/scheduling/taints.ts';
import { newScene } from '../taints/scene.ts';

const HOME = { namespace: 'taintkeeper', name: 'taintkeeper' };
const INPUT = { nodePools: [], autoscalers: [], sourceOf: () => undefined };

/** Just after a gate is applied for two agents that were there first. */
function findings({ settings = {}, installation = new Array<any>(), annotations = {} }) {
  const scene = newScene(gate('all', { agents: [{ namespace: 'default' }], taintNewNodes: true }));
  Object.assign(scene.settings, settings);
  scene.addNode('n');
  for (const name of ['a', 'b']) {
    scene.addAgent(name);
    scene.startPod(name, 'n', true);
  }
  scene.daemonSets[0].metadata.annotations = annotations;
  return describeAll(doctorFindings({ ...scene.settle().snapshot(), installation }, INPUT)).filter(
    ({ check }) => check === 'agent-tolerations',
  );
}

test('agents that the leader will repair get one note, with the command for each', () => {
  expect(findings({})).toMatchObject([
    {
      severity: 'note',
      message: expect.stringContaining('default/a, default/b'),
      fix: expect.stringMatching(/patch daemonset a .*\n.*patch daemonset b /),
    },
  ]);
});

test.each([
  [{ settings: { repair: false } }, ['problem', 'problem']],
  [{ installation: [{ type: 'no-leader', home: HOME }] }, ['problem', 'problem']],
  [{ installation: [{ type: 'leader-stalled', home: HOME, seconds: 90 }] }, ['problem', 'problem']],
  [{ annotations: { 'taintkeeper.dev/repair': 'false' } }, ['problem', 'note']],
])('with %j, an agent that nothing will repair fails doctor', (setUp, severities) => {
  expect(findings(setUp).map(({ severity }) => severity)).toEqual(severities);
});

/** A node has joined with the taint of a gate whose agent does not tolerate it yet. */
function joined({ settings = {}, annotations = {}, labels = {} }) {
  const scene = newScene(gate('a'));
  Object.assign(scene.settings, settings);
  scene.addAgent('a');
  const [{ metadata, spec }] = scene.daemonSets;
  metadata.annotations = annotations;
  Object.assign(spec.template.metadata.labels, labels);
  scene.addNode('n', [formatTaint(gateTaint('a'))]);
  return scene.settle().snapshot();
}

const verdicts = (found) => found.map(({ severity, reason }) => `${severity} ${reason}`);
const explained = (snapshot) => explainGate({ name: 'a', conditions: [] }, snapshot).findings;

test('a closed node that only waits for a repair fails no command', () => {
  const snapshot = joined({});
  const note = 'note RepairPending';
  expect(verdicts(summarize(snapshot).nodes[0]?.findings)).toEqual([note]);
  expect(
    verdicts(describeAll(doctorFindings(snapshot, INPUT))).filter((each) => !each.startsWith('note')),
  ).toEqual([]);
  expect(verdicts(explained(snapshot))).toEqual([note, note]);
});

test.each([
  { settings: { repair: false } },
  { annotations: { 'taintkeeper.dev/repair': 'false' } },
  { labels: { 'taintkeeper.dev/ignore': 'true' } },
])('with %j, an agent that is kept off a closed node is a problem', (setUp) => {
  expect(verdicts(summarize(joined(setUp)).nodes[0]?.findings)).toEqual(['problem KeptOffByTaint']);
});

test('an agent whose namespace forbids the toleration is a problem', () => {
  const snapshot = joined({});
  const cluster = { ...snapshot.cluster, whitelistOf: () => [{ key: 'other', operator: 'Exists' }] };
  expect(verdicts(summarize({ ...snapshot, cluster }).nodes[0]?.findings)).toEqual([
    'problem KeptOffByTaint',
  ]);
});

test('`explain gate/NAME` does not fail for an agent that the leader will repair', () => {
  const scene = newScene(gate('a', { taintNewNodes: true }));
  scene.addNode('n');
  scene.addAgent('a');
  scene.startPod('a', 'n', true);
  expect(verdicts(explained(scene.settle().snapshot()))).toEqual(['note RepairPending']);
});
