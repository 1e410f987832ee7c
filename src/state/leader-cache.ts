// The leader's view of nodes, DaemonSets and pods. It is read afresh for each term, so it starts with all that the
// last leader wrote.
import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { paths } from '../kube/paths.ts';
import { Reflector, type WatchContext } from '../kube/reflector.ts';
import type { Clock } from '../kube/timing.ts';
import type { PodMatcher } from '../policy/fields.ts';
import { picked } from '../policy/matcher.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { Budgets } from '../taints/budgets.ts';
import { discoveredFeatures } from '../taints/node-features.ts';
import { policiesIn } from '../taints/record.ts';
import { protectedPods } from '../taints/rules.ts';
import type * as View from '../taints/cluster-view.ts';
import type { ClusterState } from './cluster-state.ts';
import { MultiMap } from './multi-map.ts';
import { NodeFeatureWatch } from './node-feature-watch.ts';
import { PodWatches } from './pod-watches.ts';
import { RemediationList, toRemediation } from './remediation-list.ts';
import type { StoredPolicy } from './stored-policy.ts';
import { trimNode, type RawNode } from './trim-node.ts';
import { trimAgentPod, trimDaemonSet, trimBoundPod } from './trim-workload.ts';
import type { CachedAgentPod, RawDaemonSet, RawPod } from './trim-workload.ts';

interface Events {
  /** Something that this node's plan depends on has changed. */
  node: [name: string];
  /** Likewise for every node. */
  all: [];
  daemonSets: [];
  /** A watch of agent pods has caught up. */
  warm: [];
}

export class LeaderCache extends EventEmitter<Events> implements View.ClusterView {
  readonly nodes: Reflector<RawNode, View.NodeView>;
  readonly allDaemonSets: Reflector<RawDaemonSet, View.DaemonSetView>;
  readonly budgets: Budgets;
  /** Node names by the keys of their taints, and by the policies in their records. */
  readonly byTaintKey = new MultiMap<string, string>();
  readonly byOwner = new MultiMap<string, string>();
  readonly #agentPods: PodWatches<RawPod, CachedAgentPod>;
  readonly #boundPods: PodWatches<RawPod, View.BoundPod>;
  readonly #features: NodeFeatureWatch;
  #matched = new WeakMap<PodMatcher, View.DaemonSetView[]>();
  #remediations: RemediationList | undefined;

  constructor(
    context: WatchContext & { now: Clock },
    private readonly state: ClusterState,
    readonly settings: View.Settings,
  ) {
    super();
    this.budgets = new Budgets(settings.budgetRestMs);
    this.nodes = new Reflector(context, {
      path: paths.nodes(),
      trim: trimNode,
      onChange: (before, after) => {
        this.budgets.observe(before, after, context.now());
        this.#index(before, 'delete');
        this.#index(after, 'add');
        this.emit('node', (after ?? before)?.name ?? '');
      },
      onSynced: () => this.emit('all'),
    });
    this.allDaemonSets = new Reflector(context, {
      path: paths.daemonSets(),
      trim: trimDaemonSet,
      onChange: () => this.#followAgents(),
      onSynced: () => this.#followAgents(),
    });
    this.#agentPods = new PodWatches(context, {
      trim: (raw, previous) => trimAgentPod(raw, previous, context.now()),
      nodeOf: ({ node }) => node,
      onChange: ({ node }) => {
        if (this.node(node)?.taints.some(({ key }) => this.policies.gatesByKey.has(key)))
          this.emit('node', node);
      },
      onSynced: () => {
        this.#wakeGated();
        this.emit('warm');
      },
    });
    const onSynced = (): void => void this.emit('all');
    this.#boundPods = new PodWatches(context, {
      trim: trimBoundPod,
      nodeOf: ({ node }) => node,
      onChange: ({ node }) => this.emit('node', node),
      onSynced,
    });
    this.#features = new NodeFeatureWatch(context, { onChange: (node) => this.emit('node', node), onSynced });
  }

  get policies(): PolicySet {
    return this.state.policies;
  }

  get nodeCount(): number {
    return this.nodes.size;
  }

  get remediations(): View.Remediation[] {
    return this.#remediationList().all;
  }

  get isWarm(): boolean {
    const caches = [this.nodes, this.allDaemonSets, this.#agentPods, this.#boundPods, this.#features];
    return caches.every(({ synced }) => synced);
  }

  async run(signal: AbortSignal): Promise<void> {
    const follow = (): void => {
      this.#features.follow(discoveredFeatures(this.policies));
      this.#boundPods.follow(protectedPods(this.policies));
      this.#followAgents();
      this.emit('all');
    };
    const onObject = (before?: StoredPolicy, after?: StoredPolicy): void => {
      const [was, is] = [toRemediation(before), toRemediation(after)];
      if (isDeepStrictEqual(was, is)) return;
      this.#remediations = undefined;
      for (const each of [was, is]) if (each) this.emit('node', each.nodeName);
    };
    const onNamespaces = (): void => {
      this.#followAgents();
      if (protectedPods(this.policies).some(({ namespaceSelector }) => namespaceSelector)) this.emit('all');
    };
    this.state.on('policies', follow).on('namespaces', onNamespaces).on('object', onObject);
    follow();
    await Promise.all([this.nodes.run(signal), this.allDaemonSets.run(signal)]);
    this.state.off('policies', follow).off('namespaces', onNamespaces).off('object', onObject);
    for (const watches of [this.#agentPods, this.#boundPods]) watches.follow([]);
    this.#features.follow(new Set());
  }

  node(name: string): View.NodeView | undefined {
    return this.nodes.get(name);
  }

  remediationsOf(node: string): View.Remediation[] {
    return this.#remediationList().of(node);
  }

  daemonSets(matcher: PodMatcher): View.DaemonSetView[] | undefined {
    if (!this.allDaemonSets.synced) return undefined;
    const found = this.#matched.get(matcher) ?? picked(matcher, this.allDaemonSets.values(), this.state);
    this.#matched.set(matcher, found);
    return found;
  }

  agentPods({ pods }: View.DaemonSetView, node: string): View.AgentPod[] | undefined {
    return this.#agentPods.onNode(pods, node);
  }

  boundPods(matcher: PodMatcher, node: string): View.BoundPod[] | undefined {
    const pods = this.#boundPods.onNode(matcher, node);
    return pods && picked(matcher, pods, this.state);
  }

  nodeFeatures(node: string): View.NodeFeature[] | undefined {
    return this.#features.of(node);
  }

  #remediationList(): RemediationList {
    return (this.#remediations ??= new RemediationList(this.state.allStored(['NodeRemediation'])));
  }

  #index(node: View.NodeView | undefined, action: 'add' | 'delete'): void {
    if (!node) return;
    for (const { key } of node.taints) this.byTaintKey[action](key, node.name);
    for (const policy of policiesIn(node.record)) this.byOwner[action](policy, node.name);
  }

  /** Only the pods of DaemonSets that some gate awaits are watched. */
  #followAgents(): void {
    if (!this.allDaemonSets.synced) return;
    this.#matched = new WeakMap();
    const awaited = this.policies.gates.flatMap(({ spec }) =>
      spec.removal === 'WhenReady' ? spec.agents : [],
    );
    this.#agentPods.follow(
      awaited.flatMap((matcher) => this.daemonSets(matcher) ?? []).map(({ pods }) => pods),
    );
    this.#wakeGated();
    this.emit('daemonSets');
  }

  #wakeGated(): void {
    for (const key of this.policies.gatesByKey.keys())
      for (const node of this.byTaintKey.get(key)) this.emit('node', node);
  }
}
