// A cluster in memory, with a clock that the test moves.
import { diagnoseNode } from '../../src/diagnosis/node.ts';
import { describeChanges } from '../../src/diagnosis/wording/events.ts';
import { RECORD_ANNOTATION, REMEDIATION_FINALIZER, TIMEOUT_CONDITION } from '../../src/policy/names.ts';
import type { NodeLimit } from '../../src/policy/node-limit.ts';
import { formatTaint } from '../../src/scheduling/taints.ts';
import { observe } from '../../src/state/snapshot.ts';
import { compileStored, toStoredPolicy } from '../../src/state/stored-policy.ts';
import { trimNode, trimNodeFeature, trimWatchedNode } from '../../src/state/trim-node.ts';
import { trimDaemonSet } from '../../src/state/trim-daemon-set.ts';
import { trimAgentPod } from '../../src/state/trim-pod.ts';
import { discoveredFeatures } from '../../src/rules/node-features.ts';
import { memoryOf, planNode } from '../../src/taints/plan.ts';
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
  // All that a leader has and the commands have not: its memory by Node UID, and what its watches have seen change.
  let [memory, views, watchedPods] = [{}, {}, new WeakMap()];
  const watched = (raw) => {
    const previous = watchedPods.get(raw);
    const text = JSON.stringify(raw);
    // The leader's first look at a pod is the commands' too.
    if (!previous || (previous.isFirst && previous.text === text))
      watchedPods.set(raw, { text, isFirst: true, pod: trimAgentPod(raw, undefined, scene.now) });
    else if (previous.text !== text)
      watchedPods.set(raw, { text, pod: trimAgentPod(raw, previous.pod, scene.now) });
    return watchedPods.get(raw).pod;
  };
  const setCondition = (name, type, condition) => {
    const { status } = scene.nodes[name];
    const index = status.conditions.findIndex((each) => each?.type === type);
    status.conditions.splice(index < 0 ? Infinity : index, 1, ...(condition ? [{ type, ...condition }] : []));
  };
  const stamp = (name, manager, fieldsV1) => {
    const { metadata } = scene.nodes[name];
    const others = (metadata.managedFields ?? []).filter((each) => each.manager !== manager);
    metadata.managedFields = [...others, { manager, time: iso(scene.now), fieldsV1 }];
  };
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
    csiNodes: new Array<any>(),
    /** The node as the leader's cache has it, which notices what changes. */
    node: (name) =>
      (views[name] = trimWatchedNode(scene.nodes[name], { previous: views[name], now: scene.now })),
    /** A new leader, which remembers nothing. */
    changeLeader() {
      [memory, views, watchedPods] = [{}, {}, new WeakMap()];
      return scene;
    },
    /** By node: why writes to it are refused. */
    writeRefusals: {},
    settings: {
      enableTaints: true,
      repair: true,
      maxRemediations: '100%' as NodeLimit,
      budgetRestMs: 300_000,
    },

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
      const { status } = scene.nodes[name];
      status.nodeInfo = { bootID: `${status.nodeInfo.bootID}+` };
      stamp(name, 'kubelet', { 'f:status': { 'f:nodeInfo': { 'f:bootID': {} } } });
      return scene;
    },
    /** Sets the node's Ready condition, or another. */
    report(status, message?, name = 'n', type = 'Ready') {
      const before = scene.nodes[name].status.conditions.find((each) => each?.type === type);
      const lastTransitionTime = before?.status === status ? before.lastTransitionTime : iso(scene.now);
      setCondition(name, type, { status, message, lastTransitionTime, lastHeartbeatTime: iso(scene.now) });
      return scene;
    },
    setTaints(taints, name = 'n') {
      scene.nodes[name].spec.taints = taints.map((each) => (typeof each === 'string' ? taint(each) : each));
      stamp(name, 'taints', { 'f:spec': { 'f:taints': {} } });
      return scene;
    },
    /** Changes the status of the agent's pod, which stays the same pod. */
    setPod(agent, node, isReady, container = {}) {
      const found = scene.pods.find(({ metadata }) => metadata.name === `${agent}-${node}`);
      const [before] = found.status.conditions;
      const status = isReady ? 'True' : 'False';
      found.status = {
        conditions: [
          before.status === status ? before : { type: 'Ready', status, lastTransitionTime: iso(scene.now) },
        ],
        containerStatuses: [{ name: 'main', ...container }],
      };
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
    /** The cluster as the commands read it. */
    listed(nodes = Object.values(scene.nodes).map((each) => trimNode(each, scene.now))) {
      const lists = {
        ...scene,
        policies: compiled().stored,
        nodes,
        daemonSets: scene.daemonSets.flatMap((each) => trimDaemonSet(each) ?? []),
        nodeFeatures: scene.nodeFeatures.flatMap(
          (each) => trimNodeFeature(each, discoveredFeatures(compiled().set)) ?? [],
        ),
        namespaceLabels: () => ({}),
      };
      const view = observe(lists, compiled().set, scene.settings, scene.now);
      return {
        ...view,
        writeRefusal: (name) => scene.published[name],
        ownTolerations: [{ operator: 'Exists' }],
      };
    },
    /** The cluster as the leader's caches have it. */
    view() {
      const pods = scene.pods.flatMap((each) => watched(each) ?? []);
      return {
        ...scene.listed(Object.keys(scene.nodes).map(scene.node)),
        agentPods: ({ uid }, node) => pods.filter((each) => each.ownerUid === uid && each.node === node),
        writeRefusal: (name, isDue) => (isDue ? scene.writeRefusals[name] : undefined),
      };
    },
    /** The refusals that the leader has put on its Lease. */
    published: {},
    snapshot() {
      const cluster = scene.listed();
      return { cluster, nodes: cluster.nodes(), now: scene.now, installation: [], published: [] };
    },
    plan: (name, overrides = {}) =>
      planNode(scene.node(name), { ...scene.view(), ...overrides }, scene.now, memory[scene.node(name).uid]),
    diagnose: (name = 'n') =>
      diagnoseNode(scene.node(name), scene.view(), scene.now, memory[scene.node(name).uid]),
    write(name, plan) {
      const node = scene.node(name);
      scene.events.push(
        ...describeChanges({ node, plan, cluster: scene.view(), now: scene.now }).map((event) => ({
          ...event,
          node: name,
        })),
      );
      if (plan.taints !== node.taints) scene.setTaints(plan.taints, name);
      scene.nodes[name].metadata.annotations[RECORD_ANNOTATION] = plan.recordText;
      scene.writes++;
    },
    /** Lets time pass, and then writes each node's plan until none changes anything. */
    settle(seconds = 0) {
      scene.now += seconds * 1000;
      for (let round = 0; round < 4; round++) {
        const before = scene.writes;
        for (const name in scene.nodes) {
          const { plan, condition } = scene.diagnose(name);
          memory[scene.node(name).uid] = memoryOf(plan);
          scene.published[name] = plan.isChange ? scene.writeRefusals[name] : undefined;
          if (plan.isChange && !scene.writeRefusals[name]) scene.write(name, plan);
          else if (condition) setCondition(name, TIMEOUT_CONDITION, condition.to);
        }
        if (scene.writes === before) return scene;
      }
      throw new Error('the plans do not settle');
    },
    /** Lets time pass, and looks at the nodes only when their plans ask for it. */
    run(seconds) {
      const end = scene.settle().now + seconds * 1000;
      for (;;) {
        const next = Math.min(...Object.keys(scene.nodes).map((name) => scene.diagnose(name).recheckAt));
        if (next <= scene.now) throw new Error('a plan asks to be woken in the past');
        scene.now = Math.min(next, end);
        if (next > end) return scene;
        scene.settle();
      }
    },
    condition: (name = 'n') =>
      scene.nodes[name].status.conditions.find((each) => each?.type === TIMEOUT_CONDITION)?.status,
    taints: (name = 'n') => scene.nodes[name].spec.taints.map(formatTaint).toSorted(),
    record: (name = 'n') => scene.nodes[name].metadata.annotations[RECORD_ANNOTATION],
    states: (name = 'n') => scene.diagnose(name).states.map(({ type }) => type),
    reasons: () => scene.events.map(({ reason }) => reason),
  };
  return scene;
}
