// Each DaemonSet with its pods and its gates, and the pods that may start before it.
import { DaemonSetIndex } from '../model/daemon-sets.ts';
import { policiesIn, type GateLog } from '../model/record.ts';
import { nameOf } from '../model/view.ts';
import { admittedAgents, agentDaemonSets } from '../policy/agents.ts';
import type { PodMatcher } from '../policy/fields.ts';
import { MatcherIndex } from '../policy/matcher-index.ts';
import { MultiMap } from '../policy/multi-map.ts';
import { OWN_LABELS } from '../policy/names.ts';
import { awaitedPods } from '../policy/startup-gate.ts';
import { goesByLabelsAlone, hasLabelsOf, namespacesOf, trusts } from '../policy/trust.ts';
import { compareText } from '../scheduling/objects.ts';
import { hasLabels } from '../scheduling/selectors.ts';
import type { AgentPod, DaemonSet, Inputs, Node, Second, WorkloadPod } from './inputs.ts';

const GATE_PREFIX = 'StartupGate/';
/** Where taintkeeper's label is believed if nothing says where it runs. A tenant does not name namespaces. */
const LIKELY_HOME = /^kube-system$|taintkeeper/;

export interface Agent {
  name: string;
  daemonSet: DaemonSet;
  /** The ids of the gates that await it. */
  gateIds: ReadonlySet<string>;
  /** By node. */
  pods: MultiMap<string, AgentPod>;
  /** By template generation: when its oldest pod was created. */
  firstUsedAt: Map<number, Second>;
}

export function gateName(id: string): string {
  return id.slice(GATE_PREFIX.length);
}

function agentsNamedIn({ ready, closed, periods = [] }: GateLog): string[] {
  return [ready, closed?.ready, ...periods.map(({ agents }) => agents)].flatMap((each) =>
    Object.keys(each ?? {}),
  );
}

function gateIdsByAgent(inputs: Inputs): MultiMap<string, string> {
  const ids = new MultiMap<string, string>();
  const { pickedBy } = new DaemonSetIndex(() => inputs.daemonSets, inputs);
  for (const gate of inputs.gates ?? [])
    for (const each of agentDaemonSets(gate, { daemonSets: pickedBy })) ids.add(nameOf(each), gate.id);
  if (inputs.gates) return ids;
  for (const log of inputs.nodes.flatMap(({ record }) => record?.logs ?? []))
    for (const name of agentsNamedIn(log)) ids.add(name, log.policy);
  return ids;
}

function gateIdsIn({ record }: Node): string[] {
  const lists = [record?.logs, record?.gates, record?.uncovered];
  const ids = [...policiesIn(record), ...lists.flatMap((list) => list?.map(({ policy }) => policy) ?? [])];
  return ids.filter((id) => id.startsWith(GATE_PREFIX));
}

/** The gates that the Nodes' records name, where the gates themselves could not be seen. */
export function unseenGates({ gates, nodes }: Inputs): string[] {
  return gates ? [] : [...new Set(nodes.flatMap(gateIdsIn))].map(gateName).toSorted(compareText);
}

export function isStartRecorded({ record, createdAt }: Node, gateId: string): boolean {
  return !!record?.logs?.some(({ policy, since }) => policy === gateId && since <= createdAt);
}

/** The node has a gate, and nothing says what that gate awaited as the node started. */
export function hasUnknownGate(node: Node, gates: Inputs['gates']): boolean {
  return !gates && gateIdsIn(node).some((id) => !isStartRecorded(node, id));
}

export function agentsIn(inputs: Inputs): Agent[] {
  const gateIds = gateIdsByAgent(inputs);
  const agents = new Map<string, Agent>();
  for (const daemonSet of inputs.daemonSets) {
    const name = nameOf(daemonSet);
    agents.set(name, {
      name,
      daemonSet,
      gateIds: gateIds.get(name),
      pods: new MultiMap(),
      firstUsedAt: new Map(),
    });
  }
  for (const pod of inputs.pods.filter((each) => each.type === 'agent')) {
    const agent = agents.get(pod.agent);
    if (!agent) continue;
    agent.pods.add(pod.node, pod);
    const earliest = agent.firstUsedAt.get(pod.generation) ?? Infinity;
    agent.firstUsedAt.set(pod.generation, Math.min(earliest, pod.createdAt));
  }
  return [...agents.values()].toSorted((a, b) => compareText(a.name, b.name));
}

/** taintkeeper's own pods, and those that a gate lets through. A pod that only copies their labels is neither. */
export function exemptionsIn(inputs: Inputs): (pod: WorkloadPod) => boolean {
  // Trust an agent's labels only in namespaces that have its DaemonSet. If it is not installed, they exempt no pod.
  const pinned = (matcher: PodMatcher): PodMatcher =>
    matcher.pinnedTo || !goesByLabelsAlone(matcher)
      ? matcher
      : {
          ...matcher,
          pinnedTo: namespacesOf(inputs.daemonSets.filter((each) => hasLabelsOf(matcher, each))),
        };
  const letThrough = new MatcherIndex(
    (inputs.gates ?? [])
      .flatMap((gate) => [
        ...admittedAgents(gate).map(pinned),
        ...gate.spec.tolerate,
        ...awaitedPods(gate.spec),
      ])
      .map((matcher) => [matcher, matcher] as const),
  );
  const isHome = (namespace: string): boolean =>
    inputs.ownNamespace ? namespace === inputs.ownNamespace : LIKELY_HOME.test(namespace);
  return ({ namespace, labels }) => {
    if (!labels) return false;
    if (isHome(namespace) && hasLabels(labels, OWN_LABELS)) return true;
    return letThrough
      .lookup({ namespace, labels, namespaceLabels: inputs.namespaceLabels(namespace) })
      .some((matcher) => trusts(matcher, namespace));
  };
}
