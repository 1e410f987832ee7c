// Generated small clusters, with every way in which a node can go wrong.
import fc from 'fast-check';
import { formatTaint } from '../../src/scheduling/taints.ts';
import { app, gate, gateTaint, rule, taint } from '../builders.ts';
import { newScene } from '../taints/scene.ts';

const name = fc.constantFrom('a', 'b');
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const pool = fc.constantFrom({ pool: 'x' }, { pool: 'y' });
const TAINTS = [
  ...['a', 'b'].map((each) => formatTaint(gateTaint(each))),
  'example.com/a=odd:NoExecute',
  'dedicated=x:NoSchedule',
];

export const gateSpecs = fc.record({
  taint: fc.constantFrom(gateTaint('a'), gateTaint('b'), taint('dedicated:NoSchedule')),
  agents: fc.array(name.map(app), { minLength: 1, maxLength: 2 }),
  nodeSelector: maybe(pool.map((matchLabels) => ({ matchLabels }))),
  after: fc.subarray(['a', 'b', 'dry'], { maxLength: 1 }),
  taintNewNodes: fc.boolean(),
  removal: fc.constantFrom('WhenReady', 'WhenReady', 'External'),
  onTimeout: fc.constantFrom('Keep', 'Remove'),
});

const agents = fc.record({
  nodeSelector: maybe(pool),
  tolerations: fc.constantFrom([], [{ operator: 'Exists' }], [{ key: 'dedicated', value: 'y' }]),
});

const nodes = fc.record({
  taints: fc.subarray(TAINTS),
  labels: fc.tuple(pool, fc.constantFrom({}, { hot: '' })).map(([a, b]) => ({ ...a, ...b })),
  pods: fc.dictionary(name, fc.boolean()),
  isOpenedByHand: fc.boolean(),
  isRefused: fc.constantFrom(false, false, false, true),
});

const ownTaint = (each, spec) =>
  gate(each, { ...spec, taint: spec.taint.key === 'dedicated' ? gateTaint(each) : spec.taint });

/** Gives a function, so that a test can build the same cluster twice. */
export const clusters = fc
  .record({
    gates: fc.dictionary(name, gateSpecs, { minKeys: 1 }),
    hasRule: fc.boolean(),
    repair: fc.boolean(),
    agents: fc.dictionary(name, agents),
    nodes: fc.array(nodes, { minLength: 1, maxLength: 4 }),
    seconds: fc.constantFrom(0, 400, 1000),
  })
  .map((shape) => (...others) => {
    const scene = newScene(
      ...Object.entries(shape.gates).map(([each, spec]) => ownTaint(each, spec)),
      ...(shape.hasRule ? [rule('hot', ['hot:NoSchedule'])] : []),
      ...others,
    );
    scene.settings.repair = shape.repair;
    for (const [each, spec] of Object.entries(shape.agents)) scene.addAgent(each, { spec });
    for (const [index, { taints, labels, pods }] of shape.nodes.entries()) {
      scene.addNode(`n${index}`, taints, labels);
      for (const [agent, isReady] of Object.entries(pods)) scene.startPod(agent, `n${index}`, isReady);
    }
    scene.settle();
    for (const [index, { isOpenedByHand, isRefused }] of shape.nodes.entries()) {
      if (isOpenedByHand) scene.nodes[`n${index}`].spec.taints = [];
      if (isRefused) scene.writeRefusals[`n${index}`] = 'denied';
    }
    return scene.settle(shape.seconds);
  });
