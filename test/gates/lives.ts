// Generated lives of two nodes under one gate, for the properties that compare one party with another.
import fc from 'fast-check';
import { isReady as isNodeReady } from '../../src/model/node.ts';
import { gate, gateTaint, remediation } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

export const NODES = ['n0', 'n1'];
const FENCING = 'remediation.medik8s.io/fence-agents-remediation:NoSchedule';
const BACK_OFF = { restartCount: 3, state: { waiting: { reason: 'CrashLoopBackOff' } } };

const podOn = (scene, name) => scene.pods.find(({ spec }) => spec.nodeName === name);
const setPod = (scene, name, isReady, container?) =>
  podOn(scene, name) && scene.setPod('g', name, isReady, container);
const toggle = (list, item) => (list.includes(item) ? list.filter((each) => each !== item) : [...list, item]);

const ACTIONS = {
  start: (scene, name) => scene.startPod('g', name),
  ready: (scene, name) => (podOn(scene, name) ? setPod(scene, name, true) : scene.startPod('g', name, true)),
  fail: (scene, name) => setPod(scene, name, false),
  crashLoop: (scene, name) => setPod(scene, name, false, BACK_OFF),
  lose: (scene, name) => (scene.pods = scene.pods.filter(({ spec }) => spec.nodeName !== name)),
  uninstall: (scene) => (scene.daemonSets.length > 0 ? scene.daemonSets.pop() : scene.addAgent('g')),
  netUp: (scene, name) => scene.report('True', '', name, 'Net'),
  netDown: (scene, name) => scene.report('False', '', name, 'Net'),
  silence: (scene, name) => (scene.report('Unknown', '', name), setPod(scene, name, false)),
  return: (scene, name) => scene.report('True', '', name),
  reboot: (scene, name) => (
    scene.reboot(name).report('True', '', name).report('False', '', name, 'Net'),
    setPod(scene, name, false)
  ),
  fence: (scene, name) => scene.setTaints(toggle(scene.taints(name), FENCING), name),
  lift: (scene, name) =>
    scene.setTaints(
      scene.taints(name).filter((each) => !each.startsWith('example')),
      name,
    ),
  remediate(scene, name) {
    const others = scene.policies.filter(({ metadata }) => metadata.name !== name);
    scene.policies =
      others.length < scene.policies.length ? others : [...others, scene.pinned(remediation(name))];
  },
};

export const lives = fc.record({
  spec: fc.record({
    onTimeout: fc.constantFrom('Keep', 'Remove'),
    taintNewNodes: fc.boolean(),
    waitFor: fc.constantFrom([], [{ nodeCondition: { type: 'Net' } }]),
    closeAgain: fc.constantFrom(
      undefined,
      { when: ['AgentUnready'], maxNodes: 1 },
      { when: ['Reboot', 'RemediationEnd', 'AgentUnready'], maxNodes: 1, unreadyFor: '10s' },
    ),
  }),
  joinsReady: fc.boolean(),
  steps: fc.array(
    fc.record({
      action: fc.constantFrom(...Object.keys(ACTIONS), 'ready', 'ready', 'return', 'netUp'),
      node: fc.constantFrom(...NODES),
      // None is within a failover's 30 s of a timeout.
      seconds: fc.constantFrom(5, 120, 120, 2000),
      failover: fc.constantFrom(undefined, 'before', 'after'),
    }),
    { minLength: 8, maxLength: 20 },
  ),
});

/** The agent fails on more nodes than `maxNodes`, which few generated lives come to. */
export const BAD_RELEASE: any = {
  spec: { waitFor: [], closeAgain: { when: ['AgentUnready'], maxNodes: 1 } },
  joinsReady: true,
  steps: ['ready', 'fail'].flatMap((action) =>
    NODES.map((node) => ({ action, node, seconds: 120, failover: 'after' })),
  ),
};

/** `failover` says whether the leader changes just before it would see the action, or a moment after it has. */
export function live({ spec, joinsReady, steps }, afterStep = (_scene) => {}) {
  const scene = newScene(gate('g', { ...spec, setNodeCondition: true }));
  scene.addAgent('g');
  for (const name of NODES) {
    scene.addNode(name, [gateTaint('g')]);
    scene.report(joinsReady ? 'True' : 'False', '', name).report('True', '', name, 'Net');
  }
  scene.run(5);
  for (const { action, node, seconds, failover } of steps) {
    // To spare a join a third write, a waiting node's first Ready is recorded only as it ends. A leader must see that.
    const endsFirstReady =
      action === 'silence' && isNodeReady(scene.node(node)) && scene.record(node)?.includes('neverReady');
    ACTIONS[action](scene, node);
    if (failover === 'before' && !endsFirstReady) scene.changeLeader();
    scene.run(3);
    if (failover === 'after') scene.changeLeader();
    afterStep(scene.run(seconds));
  }
  return scene;
}
