// A cluster in memory, with a clock that the test moves.
import { diagnoseNode } from '../../src/diagnosis/node.ts';
import { describeChanges } from '../../src/diagnosis/wording/events.ts';
import { RECORD_ANNOTATION, REMEDIATION_FINALIZER } from '../../src/policy/names.ts';
import type { NodeLimit } from '../../src/policy/node-limit.ts';
import { formatTaint } from '../../src/scheduling/taints.ts';
import { observe } from '../../src/state/snapshot.ts';
import { compileStored, toStoredPolicy } from '../../src/state/stored-policy.ts';
import { trimNodeFeature, trimWatchedNode } from '../../src/state/trim-node.ts';
import { trimDaemonSet } from '../../src/state/trim-daemon-set.ts';
import { AgentHistory } from '../../src/taints/agent-history.ts';
import { discoveredFeatures } from '../../src/rules/node-features.ts';
import { planNode } from '../../src/taints/plan.ts';
import { daemonSet, pod, taint } from '../builders.ts';

const START = Date.parse('2030-01-01T00:00:00Z');
const iso = (ms) => new Date(ms).toISOString();

export function newScene(...policies) {
  const meta = (name, extra = {}) => ({
    name,
    uid: `uid-${name}`,
    creationTimestamp: iso(scene.now),
    ...extra,
  });
  let history = new AgentHistory();
  let views = {};
  let last;
  const compiled = () => {
    const key = JSON.stringify([scene.policies, scene.settings]);
    if (last?.key === key) return last;
    const stored = scene.policies.map((raw) =>
      toStoredPolicy(raw.kind, {
        ...raw,
        metadata: { uid: 'uid', creationTimestamp: iso(START), ...raw.metadata },
      }),
    );
    return (last = { key, stored, set: compileStored(stored, scene.settings) });
  };
  const scene = {
    now: START,
    policies,
    nodes: {} as Record<string, any>,
    daemonSets: new Array<any>(),
    pods: new Array<any>(),
    nodeFeatures: new Array<any>(),
    events: new Array<any>(),
    writes: 0,
    ledUntil: 0,
    csiNodes: new Array<any>(),
    /** The node as the leader's cache has it, which notices what changes. */
    node: (name) =>
      (views[name] = trimWatchedNode(scene.nodes[name], { previous: views[name], now: scene.now })),
    /** A new leader, which remembers nothing. The last one led until `secondsAgo`. */
    changeLeader(secondsAgo = 0) {
      [history, views, scene.ledUntil] = [new AgentHistory(), {}, scene.now - secondsAgo * 1000];
      return scene;
    },
    /** By node: why writes to it are refused. */
    writeRefusals: {},
    settings: { enableTaints: true, maxRemediations: '100%' as NodeLimit, budgetRestMs: 300_000 },

    addNode(name, taints: any[] = [], labels = {}) {
      const spec = { taints: taints.map((each) => (typeof each === 'string' ? taint(each) : each)) };
      const status = { conditions: [{ type: 'Ready', status: 'True' }], nodeInfo: { bootID: 'boot-1' } };
      return (scene.nodes[name] = { metadata: meta(name, { labels, annotations: {} }), spec, status });
    },
    addAgent(name, options = {}) {
      scene.daemonSets.push(daemonSet(name, { ...options, metadata: meta(name) }));
    },
    /** Replaces the agent's pod on the node. */
    startPod(agent, node, isReady = false, metadata = {}) {
      const name = `${agent}-${node}`;
      const ownerReferences = [{ kind: 'DaemonSet', uid: `uid-${agent}` }];
      const conditions = [
        { type: 'Ready', status: isReady ? 'True' : 'False', lastTransitionTime: iso(scene.now) },
      ];
      const made = pod(name, {
        labels: { app: agent },
        metadata: meta(name, { ownerReferences, ...metadata }),
        spec: { nodeName: node },
      });
      scene.pods = [
        ...scene.pods.filter((each) => each.metadata.name !== name),
        { ...made, status: { conditions } },
      ];
    },
    /** The kubelet reports a new boot, and its pods' statuses stay as they were. */
    reboot(name = 'n') {
      const { metadata, status } = scene.nodes[name];
      status.nodeInfo = { bootID: `${status.nodeInfo.bootID}+` };
      metadata.managedFields = [
        { time: iso(scene.now), fieldsV1: { 'f:status': { 'f:nodeInfo': { 'f:bootID': {} } } } },
      ];
      return scene;
    },
    /** Replaces the node's Ready condition. */
    report(status, message?, name = 'n') {
      scene.nodes[name].status.conditions = [{ type: 'Ready', status, message }];
      return scene;
    },
    /** The agent's pod, which has run, now fails. */
    crash(agent, node) {
      scene.startPod(agent, node);
      scene.pods.at(-1).status.containerStatuses = [{ name: 'main', restartCount: 1 }];
      return scene;
    },
    /** A remediation as it is once the finalizer is on and the node is pinned. */
    pinned(request) {
      const { metadata, spec } = request;
      const status = { nodeUID: `uid-${spec.nodeName ?? metadata.name}`, bootID: 'boot-1' };
      return { ...request, metadata: meta(metadata.name, { finalizers: [REMEDIATION_FINALIZER] }), status };
    },
    view() {
      const lists = {
        ...scene,
        policies: compiled().stored,
        nodes: Object.keys(scene.nodes).map(scene.node),
        daemonSets: scene.daemonSets.flatMap((each) => trimDaemonSet(each) ?? []),
        nodeFeatures: scene.nodeFeatures.flatMap(
          (each) => trimNodeFeature(each, discoveredFeatures(compiled().set)) ?? [],
        ),
        namespaceLabels: () => ({}),
      };
      const view = observe(lists, compiled().set, scene.settings, scene.now);
      return {
        ...view,
        writeRefusal: (name, isDue) => (isDue ? scene.writeRefusals[name] : undefined),
        agentMemory: (gate, node) => history.of(gate, views[node]),
        ledUntil: scene.ledUntil,
        ownTolerations: [{ operator: 'Exists' }],
      };
    },
    snapshot: () => ({
      cluster: scene.view(),
      nodes: Object.keys(scene.nodes).map(scene.node),
      now: scene.now,
      installation: [],
      published: [],
    }),
    plan: (name, overrides = {}) => planNode(scene.node(name), { ...scene.view(), ...overrides }, scene.now),
    write(name, plan) {
      const node = scene.node(name);
      scene.events.push(
        ...describeChanges({ node, plan, cluster: scene.view(), now: scene.now }).map((event) => ({
          ...event,
          node: name,
        })),
      );
      scene.nodes[name].spec.taints = plan.taints;
      scene.nodes[name].metadata.annotations[RECORD_ANNOTATION] = plan.recordText;
      scene.writes++;
    },
    /** Lets time pass, and then writes each node's plan until none changes anything. */
    settle(seconds = 0) {
      scene.now += seconds * 1000;
      for (let round = 0; round < 4; round++) {
        const before = scene.writes;
        for (const name in scene.nodes) {
          const plan = scene.plan(name);
          history.observe(scene.node(name), plan.coverage);
          if (plan.isChange && !scene.writeRefusals[name]) scene.write(name, plan);
        }
        if (scene.writes === before) return scene;
      }
      throw new Error('the plans do not settle');
    },
    taints: (name = 'n') => scene.nodes[name].spec.taints.map(formatTaint).toSorted(),
    record: (name = 'n') => scene.nodes[name].metadata.annotations[RECORD_ANNOTATION],
    states: (name = 'n') =>
      diagnoseNode(scene.node(name), scene.view(), scene.now).states.map(({ type }) => type),
    reasons: () => scene.events.map(({ reason }) => reason),
  };
  return scene;
}
