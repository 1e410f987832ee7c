import { describe, expect, test } from 'vitest';
import { withImpliedSelector } from '../../src/model/implied-selector.ts';
import { selectorsIn } from '../../src/scheduling/implied-selector.ts';
import { slimPod } from '../../src/state/trim-pod.ts';
import { gate } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

const SHUT = ['example.com/a=wait:NoSchedule'];
const SANDBOX = { pool: 'sandbox' };

/** A node that is outside the pool which the agent's namespace, or else its RuntimeClass, selects. */
function joinOutside(runtimeClassName?: string) {
  const scene = newScene(gate('a', { whenNoAgent: 'Skip' }));
  const selectors = selectorsIn(
    [{ name: 'default', nodeSelector: runtimeClassName ? { zone: 'a' } : SANDBOX }],
    [{ name: 'sandboxed', nodeSelector: SANDBOX }],
  );
  const listed = scene.listed.bind(scene);
  scene.listed = (nodes) => {
    const view = listed(nodes);
    const daemonSets = (matcher) =>
      view.daemonSets(matcher)?.map((each) => withImpliedSelector(each, selectors));
    return { ...view, daemonSets };
  };
  scene.addAgent('a', { spec: { runtimeClassName, tolerations: [{ operator: 'Exists' }] } });
  scene.addNode('n', SHUT, { zone: 'a' });
  return scene;
}

function addPendingPod(scene, nodeSelector?) {
  scene.startPod('a', 'n');
  const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: ['n'] }] }];
  const affinity = {
    nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
  };
  scene.pods = [slimPod({ ...scene.pods[0], spec: { affinity, nodeSelector } })];
}

describe("a node that the selector of its agent's namespace leaves out", () => {
  test('stays closed until the agent is Ready, where PodNodeSelector is off', () => {
    const scene = joinOutside();
    expect(scene.run(40).taints()).toEqual(SHUT);
    addPendingPod(scene);
    expect(scene.run(40).taints()).toEqual(SHUT);
    scene.startPod('a', 'n', true);
    expect(scene.run(10).taints()).toEqual([]);
  });

  test("opens once the agent's pod shows that Kubernetes adds the selector", () => {
    const scene = joinOutside();
    addPendingPod(scene, SANDBOX);
    expect(scene.run(40).taints()).toEqual([]);
  });
});

test("a node that an agent's RuntimeClass leaves out opens without waiting for a pod", () => {
  expect(joinOutside('sandboxed').run(40).taints()).toEqual([]);
});
