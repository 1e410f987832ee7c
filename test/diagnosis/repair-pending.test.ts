import { expect, test } from 'vitest';
import { doctorFindings } from '../../src/diagnosis/doctor.ts';
import { describeAll } from '../../src/diagnosis/wording/table.ts';
import { gate } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

const HOME = { namespace: 'taintkeeper', name: 'taintkeeper' };
const INPUT = { nodePools: [], autoscalers: [], namespaceLabels: () => ({}), sourceOf: () => undefined };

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
