import { expect, test } from 'vitest';
import { doctorFindings } from '../../src/diagnosis/doctor.ts';
import { presetPolicy } from '../../src/policy/presets.ts';
import { DATADOG_AGENT, DATADOG_TAINT } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

/** With an Agent that was installed before taintkeeper, a NodePool, and a Cluster Autoscaler with no flags. */
function findings({ spec = {}, pool = {} }) {
  const scene = newScene(presetPolicy('datadog', { spec }));
  scene.addAgent('datadog', { labels: DATADOG_AGENT });
  scene.addNode('n');
  scene.startPod('datadog', 'n', true);
  const input: any = {
    nodePools: [{ name: 'general', labels: {}, requirements: [], taints: [], startupTaints: [], ...pool }],
    autoscalers: [{ pod: 'kube-system/autoscaler', flags: {} }],
    sourceOf: () => undefined,
  };
  return doctorFindings(scene.settle().snapshot(), input).map(({ type }) => type);
}

test('the default gate gets only the note on its namespaces where no pool sets its taint', () => {
  expect(findings({})).toEqual(['namespaces-not-named']);
});

test.each([
  { pool: { startupTaints: [DATADOG_TAINT] } },
  { pool: { taints: [DATADOG_TAINT] } },
  { spec: { taintNewNodes: true } },
])('with %j it is judged like any other', (setUp) => {
  expect(findings(setUp)).toEqual(expect.arrayContaining(['repair-pending', 'autoscaler-unaware']));
});
