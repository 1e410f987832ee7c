// Random histories through the planner, checked against a model that tracks who put each taint on each node.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { RECORD_ANNOTATION } from '../../src/policy/names.ts';
import { formatTaint, taintId } from '../../src/scheduling/taints.ts';
import { trimNode } from '../../src/state/trim-node.ts';
import { planRegistration } from '../../src/taints/node-registration.ts';
import { Budgets } from '../../src/taints/budgets.ts';
import { gate, remediation, rule, taint, term } from '../builders.ts';
import { newScene } from './scene.ts';

const NODES = ['n0', 'n1', 'n2'];
const RULE_TAINTS = ['x=1:NoSchedule', 'x=2:NoSchedule', 'y:NoExecute', 'x=1:NoExecute'];
const GATE_TAINT = 'example.com/g=wait:NoSchedule';
const FOREIGN = [...RULE_TAINTS, GATE_TAINT, 'other:NoSchedule', 'taintkeeper.dev/remediation:NoExecute'];
const BROKEN = [term('node.label', 'a', 'InRegexp', '(')];

const node = fc.constantFrom(...NODES);
const ruleName = fc.constantFrom('a', 'b');
const step = (type, fields = {}) => fc.record({ type: fc.constant(type), ...fields });
const steps = fc.oneof(
  step('rule', {
    name: ruleName,
    taints: fc.subarray(RULE_TAINTS),
    mode: fc.constantFrom('on', 'on', 'dry', 'broken'),
  }),
  step('gate', { taintNewNodes: fc.boolean(), onTimeout: fc.constantFrom('Keep', 'Remove') }),
  step('remediate', { node, fenced: fc.boolean() }),
  step('delete', { name: fc.constantFrom('a', 'b', 'g', ...NODES) }),
  step('label', { node, labels: fc.dictionary(ruleName, fc.constant('')) }),
  step('health', { node, isReady: fc.boolean() }),
  step('taint', { node, text: fc.constantFrom(...FOREIGN) }),
  step('untaint', { node, index: fc.nat(3) }),
  step('join', { node }),
  step('wait', { seconds: fc.constantFrom(1, 200, 1000) }),
  step('restart'),
  { weight: 4, arbitrary: step('plan', { node }) },
  { weight: 4, arbitrary: step('land', { node }) },
);

function startModel() {
  const scene = newScene();
  scene.addAgent('g');
  /** By node: the taints that taintkeeper put there, as text. */
  const owned = {};
  const versions = {};
  let inFlight = {};
  let budgets = new Budgets(scene.settings.budgetRestMs);
  const seen = {};
  const changed = (name) => {
    versions[name] = (versions[name] ?? 0) + 1;
    const view = trimNode(structuredClone(scene.nodes[name]));
    budgets.observe(seen[name], view, scene.now);
    seen[name] = view;
  };
  const put = (policy) => {
    scene.policies = [
      ...scene.policies.filter(({ metadata }) => metadata.name !== policy.metadata.name),
      policy,
    ];
  };

  function write(name, plan, hasGate) {
    const [before, after] = [scene.taints(name), plan.taints.map(formatTaint)];
    const foreign = before.filter((text) => !owned[name].has(text) && !(hasGate && text === GATE_TAINT));
    expect(after).toEqual(expect.arrayContaining(foreign));
    expect(new Set(plan.taints.map(taintId)).size).toBe(after.length);
    owned[name] = new Set(after.filter((text) => owned[name].has(text) || !before.includes(text)));
    scene.write(name, plan);
    changed(name);
    const recorded = seen[name].record.taints.filter(({ added }) => added).map(formatTaint);
    expect(new Set(recorded)).toEqual(owned[name]);
    for (const id of ['NodeTaintRule/a', 'NodeTaintRule/b']) {
      const evicts = ({ effect, owners }) =>
        effect === 'NoExecute' && owners.some(({ policy }) => policy === id);
      expect(NODES.filter((each) => seen[each].record.taints.some(evicts)).length).toBeLessThanOrEqual(1);
    }
  }

  const actions = {
    rule: ({ name, taints, mode }) =>
      put(
        rule(name, taints, {
          maxNoExecuteNodes: 1,
          dryRun: mode === 'dry',
          matchFeatures: mode === 'broken' ? BROKEN : undefined,
        }),
      ),
    gate: ({ taintNewNodes, onTimeout }) => put(gate('g', { taintNewNodes, onTimeout })),
    remediate: ({ node: name, fenced }) => put(scene.pinned(remediation(name, { fenced }))),
    delete: ({ name }) => (scene.policies = scene.policies.filter(({ metadata }) => metadata.name !== name)),
    label({ node: name, labels }) {
      scene.nodes[name].metadata.labels = labels;
      changed(name);
    },
    health({ node: name, isReady }) {
      scene.nodes[name].status.conditions[0].status = isReady ? 'True' : 'Unknown';
      scene.startPod('g', name, isReady);
      changed(name);
    },
    taint({ node: name, text }) {
      const { spec } = scene.nodes[name];
      // Putting back exactly what the record still lists cannot be told from never having taken it off.
      if (seen[name].record.taints.some((each) => each.added && formatTaint(each) === text))
        owned[name].add(text);
      spec.taints = [...spec.taints.filter((each) => taintId(each) !== taintId(taint(text))), taint(text)];
      owned[name] = new Set(scene.taints(name).filter((each) => owned[name].has(each)));
      changed(name);
    },
    untaint({ node: name, index }) {
      const { spec } = scene.nodes[name];
      if (spec.taints[index]) owned[name].delete(formatTaint(spec.taints[index]));
      spec.taints = spec.taints.toSpliced(index, 1);
      changed(name);
    },
    join({ node: name }) {
      const registering = { labels: {}, taints: [], recordText: undefined, isFromKubelet: true };
      const { additions, recordText } = planRegistration(registering, scene.view().policies);
      const { metadata } = scene.addNode(
        name,
        additions.map((each) => each.taint),
        { a: '', b: '' },
      );
      metadata.annotations[RECORD_ANNOTATION] = recordText;
      owned[name] = new Set(scene.taints(name));
      changed(name);
    },
    wait: ({ seconds }) => (scene.now += seconds * 1000),
    restart() {
      inFlight = {};
      budgets = new Budgets(scene.settings.budgetRestMs);
      for (const name of NODES) budgets.observe(undefined, seen[name], scene.now);
    },
    plan({ node: name }) {
      const plan = scene.plan(name, { budgets });
      if (inFlight[name] || !plan.isChange) return;
      budgets.reserve(name, plan.slotsTaken);
      inFlight[name] = { plan, version: versions[name], hasGate: scene.view().policies.gates.length > 0 };
    },
    land({ node: name }) {
      // Any other version is a conflict.
      if (inFlight[name]?.version === versions[name])
        write(name, inFlight[name].plan, inFlight[name].hasGate);
      budgets.release(name);
      delete inFlight[name];
    },
  };
  for (const name of NODES) actions.join({ node: name });

  /** Returns whether a whole round changed nothing, within a few rounds. */
  function settles() {
    return [1, 2, 3, 4, 5].some(() => {
      const before = scene.writes;
      for (const name of NODES) for (const type of ['land', 'plan', 'land']) actions[type]({ node: name });
      return scene.writes === before;
    });
  }
  return { scene, owned, actions, settles };
}

test('no foreign taint is changed, no owned taint is orphaned, no budget is exceeded, and it always settles', () => {
  let writes = 0;
  fc.assert(
    fc.property(fc.array(steps, { minLength: 20, maxLength: 80, size: 'max' }), (history: any[]) => {
      const { scene, owned, actions, settles } = startModel();
      for (const each of history) actions[each.type](each);
      expect(settles()).toBe(true);
      scene.policies = [];
      expect(settles()).toBe(true);
      for (const name of NODES) expect([owned[name].size, scene.record(name)]).toEqual([0, undefined]);
      writes += scene.writes;
    }),
    { seed: 5, numRuns: 400 },
  );
  expect(writes).toBeGreaterThan(1000);
});
