// One new node's way through the gates, in simulated time. Any pod that can be scheduled is Ready at once.
import { blockingTaint } from '../admission/repair.ts';
import { KARPENTER_POOL_LABEL } from '../autoscaler/node-groups.ts';
import { INITIALIZED_LABEL } from '../autoscaler/node-pools.ts';
import type { NodeState } from '../diagnosis/findings.ts';
import { diagnoseNode } from '../diagnosis/node.ts';
import { describeWaits } from '../diagnosis/wording/waits.ts';
import type { Check } from '../gates/checks/check.ts';
import { checksOn } from '../gates/checks/checks.ts';
import { gatesFor } from '../gates/membership.ts';
import type { Deadline } from '../gates/situation.ts';
import { EVERYTHING } from '../model/daemon-sets.ts';
import { readRecord } from '../model/record.ts';
import { nameOf } from '../model/view.ts';
import { isCloudTaint } from '../policy/cloud-taint.ts';
import { earlierTaintIn, type Gate } from '../policy/gate-order.ts';
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import type { Labels, PodSpec, Taint } from '../scheduling/objects.ts';
import { formatTaint, sameIdentity } from '../scheduling/taints.ts';
import type { WaitingGate } from '../taints/plan-gates.ts';
import { canBeLabelled, labelsToCome, lateLabelsFor, supplyEvidence } from './assumptions.ts';
import { cloudControllersIn } from './cloud-controllers.ts';
import type { Repair, ClusterModel } from './cluster-model.ts';
import type { NewNode } from './new-node.ts';
import { lacksNetwork } from './pod-network.ts';
import { otherRemoverOf, type Remover } from './removers.ts';
import {
  observeSimulated,
  readyPod,
  register,
  type Simulated,
  type SimulatedCluster,
} from './simulated-cluster.ts';

export interface Step {
  afterMs: number;
  type:
    | 'registers'
    | 'rolls'
    | 'starts'
    | 'assumed'
    | 'tainted'
    | 'opens'
    | 'lifted'
    | 'released'
    | 'times-out'
    | 'stays';
  /** Taints, DaemonSets or gates. */
  names: string[];
}

/** What is running elsewhere in the cluster. */
export interface Running {
  hasLeader: boolean;
  /** No replica answers as the node registers, and nothing else adds the taints of `taintNewNodes`. */
  skipsAdmission?: boolean;
  removers: readonly Remover[];
  /** The removers whose Deployments do not run yet. */
  down?: readonly Remover[];
  /** The cloud controller is a Deployment that does not run yet. */
  lacksCloudController?: boolean;
}

/** How a gate stood at the last moment that it was closed. */
export interface Wait {
  agents: Check[];
  states: NodeState[];
  timeout?: { afterMs: number; phase: Deadline['phase']; waitsFor: string[] };
}

function without(taints: readonly Taint[], others: readonly Taint[]): Taint[] {
  return taints.filter((taint) => !others.some((each) => sameIdentity(each, taint)));
}

export class Join {
  readonly state: Simulated;
  readonly cluster: SimulatedCluster;
  readonly startupTaints: Taint[];
  /** The startup taints that have not been removed. It only shrinks, so every join ends. */
  remaining: Taint[];
  readonly waits = new Map<Gate, Wait>();
  readonly timeline: Step[] = [];
  /** By DaemonSet: the last startup taint that kept it off. */
  readonly heldBack = new Map<string, Taint>();
  /** Each DaemonSet that lacked a toleration, and the taint that was in its way. */
  readonly blocked = new Map<Repair, Taint>();
  readonly evidence: { gate: Gate; agent: Check }[] = [];
  readonly lateLabels: Labels;
  isLabelled: boolean;
  /** A pod that is Ready as its node is made would pass for an earlier machine's. */
  #now = 1;

  constructor(
    readonly newNode: NewNode,
    readonly model: ClusterModel,
    private readonly running: Running,
  ) {
    this.state = register(newNode, model, !running.skipsAdmission);
    this.cluster = observeSimulated(this.state, model);
    const { node } = this.state;
    this.startupTaints = this.remaining = without(node.taints, newNode.taints);
    for (const gate of node.taints.flatMap((taint) => gatesFor(taint, node, model.policies)))
      this.waits.set(gate, { agents: [], states: [] });
    this.lateLabels = labelsToCome(newNode, [...this.waits.keys()], model);
    this.isLabelled = Object.keys(this.lateLabels).length === 0;
    this.timeline.push({ afterMs: 0, type: 'registers', names: node.taints.map(formatTaint) });
  }

  /** Each turn takes a millisecond, until only a timer can change anything. */
  run(): this {
    while (this.#now < Infinity) {
      const [steps, { node }] = [this.timeline.length, this.state];
      const recheckAt = this.running.hasLeader ? this.#lead() : Infinity;
      this.#assume();
      this.#lift();
      if (this.running.hasLeader) this.#repair();
      this.#initialise();
      this.#startPods();
      const isQuiet = this.timeline.length === steps && this.state.node.labels === node.labels;
      // A timeout would let the cloud controller on, but only by opening a node without its gates' agreement.
      const isOver =
        recheckAt === Infinity || this.remaining.length === 0 || this.running.lacksCloudController;
      if (isQuiet && isOver) break;
      this.#now = Math.max(this.#now + 1, isQuiet ? Math.ceil(recheckAt) : 0);
    }
    this.#markInitialized();
    this.#note('stays', this.remaining.map(formatTaint));
    return this;
  }

  lacksNetwork(spec: PodSpec): boolean {
    return lacksNetwork(spec, this.newNode, this.running.down ?? [], this.model);
  }

  /** The cloud controller's DaemonSets that are meant for the node and have not started there. */
  awaitedCloudControllers(): string[] {
    const { node, pods } = this.state;
    return cloudControllersIn(this.model.inventory)
      .daemonSets.filter(({ spec }) => !daemonObstacle(spec.template.spec, node, this.newNode.taints))
      .map(({ metadata }) => nameOf(metadata))
      .filter((name) => !pods.has(name));
  }

  #note(type: Step['type'], names: string[]): void {
    if (names.length > 0) this.timeline.push({ afterMs: Math.round(this.#now / 1000) * 1000, type, names });
  }

  #lead(): number {
    const { state, cluster } = this;
    const { plan, states, recheckAt } = diagnoseNode(state.node, cluster, this.#now);
    const timesOut = ({ events }: WaitingGate): boolean =>
      events.some(({ type }) => type === 'gate-timed-out');
    for (const outcome of plan.waits) {
      const { gate, checks: agents = [], deadline } = outcome;
      const timeout = timesOut(outcome)
        ? {
            afterMs: this.#now,
            phase: deadline?.phase ?? 'scheduling',
            waitsFor: describeWaits(outcome, state.node, cluster),
          }
        : this.waits.get(gate)?.timeout;
      this.waits.set(gate, { agents, states: states.filter(({ policy }) => policy === gate.id), timeout });
    }
    const { taints, recordText, changes } = plan;
    state.node = { ...state.node, taints, recordText, record: readRecord(recordText) };
    const gone = without(this.remaining, taints);
    this.remaining = without(this.remaining, gone);
    const ungated = gone.filter((taint) => gatesFor(taint, state.node, this.model.policies).length === 0);
    this.#note('released', ungated.map(formatTaint));
    const gateNames = (waits: WaitingGate[]): string[] => waits.map(({ gate }) => gate.name);
    const added = changes.flatMap((each) => (each.type === 'taint-added' ? each.taint : []));
    this.#note('tainted', added.map(formatTaint));
    this.#note('times-out', gateNames(plan.waits.filter(timesOut)));
    this.#note('opens', gateNames(plan.waits.filter(({ opens }) => opens)));
    return recheckAt;
  }

  #repair(): void {
    const { state, model } = this;
    const rolled: string[] = [];
    for (const repair of model.repairs) {
      const taint = !this.blocked.has(repair) && blockingTaint(repair, state.node, [], model.policies);
      if (!taint) continue;
      this.blocked.set(repair, taint);
      if (!repair.repaired) continue;
      state.repaired.set(repair.daemonSet.uid, repair.repaired);
      rolled.push(nameOf(repair.daemonSet));
    }
    this.#note('rolls', rolled);
  }

  #startPods(): void {
    const { node, pods, repaired } = this.state;
    const { remaining, heldBack } = this;
    const staying = without(node.taints, remaining);
    const started: string[] = [];
    for (const daemonSet of this.cluster.daemonSets(EVERYTHING)) {
      const { uid, spec } = daemonSet;
      const isStillHeld = !repaired.has(uid) && remaining.some((taint) => taint === heldBack.get(uid));
      if (pods.has(uid) || isStillHeld || daemonObstacle(spec, node, staying)) continue;
      const obstacle = daemonObstacle(spec, node, remaining);
      if (obstacle?.type === 'taint') heldBack.set(uid, obstacle.taint);
      else if (!this.cluster.podRefusal(daemonSet) && !this.lacksNetwork(spec)) {
        pods.set(uid, readyPod(daemonSet, node.name, this.#now));
        started.push(uid);
      }
    }
    this.#note('starts', started);
  }

  /** What a gate lets through may be what provides its evidence, as a GPU's driver is. */
  #lacksDependency({ spec }: Gate): boolean {
    const needed = spec.tolerate.flatMap((matcher) => this.model.daemonSets(matcher));
    return [...this.blocked.keys()].some(
      ({ daemonSet, repaired }) =>
        !repaired && !this.state.pods.has(daemonSet.uid) && needed.includes(daemonSet),
    );
  }

  #assume(): void {
    const { state, cluster, model, lateLabels } = this;
    const needsLabels = ({ spec, agents }: Gate): boolean =>
      lateLabelsFor([...agents, ...spec.tolerate], lateLabels, model).length > 0;
    const gates = [...this.waits.keys()];
    if (!this.isLabelled && canBeLabelled(this.newNode, state, model)) {
      this.isLabelled = true;
      state.node = { ...state.node, labels: { ...state.node.labels, ...lateLabels } };
      if (gates.some(needsLabels)) this.#note('assumed', ["an operator's labels"]);
    }
    for (const gate of gates) {
      if (earlierTaintIn(state.node.taints, gate) || (!this.isLabelled && needsLabels(gate))) continue;
      if (this.#lacksDependency(gate)) continue;
      const supplied = supplyEvidence(gate, state, cluster, this.#now);
      this.evidence.push(...supplied.map((agent) => ({ gate, agent })));
      const names = supplied.map(({ name }) => name);
      this.#note('assumed', names);
    }
  }

  #lift(): void {
    const { state, cluster } = this;
    const lifts = ({ gate }: Remover): boolean =>
      !!checksOn(state.node, gate, cluster)?.every(
        (each) => each.readySince !== undefined && !each.isSkipped,
      );
    const isLiftedByOther = (key: string): boolean => {
      const remover = otherRemoverOf(key, this.model);
      return !!remover && (!remover.daemonSet || state.pods.has(remover.daemonSet));
    };
    const lifted = this.remaining.filter(
      ({ key }) =>
        this.running.removers.some((each) => each.key === key && lifts(each)) || isLiftedByOther(key),
    );
    this.#remove(lifted);
  }

  #initialise(): void {
    const taint = this.remaining.find(isCloudTaint);
    if (taint && !this.running.lacksCloudController && this.awaitedCloudControllers().length === 0)
      this.#remove([taint]);
  }

  #markInitialized(): void {
    const { node } = this.state;
    if (this.remaining.length > 0 || !Object.hasOwn(node.labels, KARPENTER_POOL_LABEL)) return;
    this.state.node = { ...node, labels: { ...node.labels, [INITIALIZED_LABEL]: 'true' } };
    this.#startPods();
  }

  #remove(lifted: readonly Taint[]): void {
    const { state } = this;
    state.node = { ...state.node, taints: without(state.node.taints, lifted) };
    this.remaining = without(this.remaining, lifted);
    this.#note('lifted', lifted.map(formatTaint));
  }
}
