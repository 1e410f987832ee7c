// The leader's view of nodes, DaemonSets and pods. It is read afresh for each term, so it starts with all that the
// last leader wrote.
import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { viewOf, type RemediationIndex } from '../model/cluster.ts';
import { DaemonSetIndex } from '../model/daemon-sets.ts';
import type { KnownGate, Observed } from '../model/observed.ts';
import { paths } from '../kube/paths.ts';
import { Reflector, type WatchContext } from '../kube/reflector.ts';
import type { Clock } from '../kube/timing.ts';
import type { PodMatcher } from '../policy/fields.ts';
import { allGates, type PolicySet } from '../policy/policy-set.ts';
import { taintsOf } from '../policy/shared-taint.ts';
import { Budgets } from '../taints/budgets.ts';
import { discoveredFeatures } from '../rules/node-features.ts';
import { policiesIn } from '../model/record.ts';
import { protectedPods } from '../rules/plan-rule.ts';
import type { NodeView } from '../model/node.ts';
import type { BoundPod, Replica } from '../model/pods.ts';
import type * as View from '../model/view.ts';
import type { ClusterState } from './cluster-state.ts';
import { MultiMap } from '../policy/multi-map.ts';
import * as concerns from './concerns.ts';
import { DrainWatch } from './drain-watch.ts';
import { EvidenceWatches } from './evidence-watches.ts';
import { needsContents } from '../remediation/requests.ts';
import { NodeFeatureWatch } from './node-feature-watch.ts';
import { refusalKey } from './pod-refusals.ts';
import { PodWatches } from './pod-watches.ts';
import { RefusalWatch } from './refusal-watch.ts';
import { remediationsIn, toRemediation } from './remediation-list.ts';
import { sharing } from './sharing.ts';
import type { StoredPolicy } from './stored-policy.ts';
import { trimWatchedNode, type RawNode } from './trim-node.ts';
import { trimAgentPod, trimBoundPod, trimReplica, type CachedAgentPod, type RawPod } from './trim-pod.ts';
import { trimDaemonSet, type RawDaemonSet } from './trim-daemon-set.ts';
import { withImpliedSelector } from '../model/implied-selector.ts';

interface Events {
  /** Something that this node's plan depends on has changed. */
  node: [name: string];
  /** Likewise for every node. */
  all: [];
  /** What some policy's status or a repair depends on has changed, apart from nodes. */
  daemonSets: [];
  /** A DaemonSet that no policy names has come, gone or changed where it can run. */
  bystander: [];
}

/** Long enough to list the agents' pods of 5,000 nodes. */
const WARM_UP_MS = 15_000;

export class LeaderCache extends EventEmitter<Events> {
  readonly nodes: Reflector<RawNode, NodeView>;
  readonly allDaemonSets: Reflector<RawDaemonSet, View.DaemonSetView>;
  readonly features: NodeFeatureWatch;
  readonly drains: DrainWatch;
  readonly budgets: Budgets;
  /** Node names by the keys of their taints, and by the policies in their records. */
  readonly byTaintKey = new MultiMap<string, string>();
  readonly byOwner = new MultiMap<string, string>();
  readonly #agentPods: PodWatches<RawPod, CachedAgentPod>;
  readonly #boundPods: PodWatches<RawPod, BoundPod>;
  readonly #replicas: PodWatches<RawPod, Replica>;
  #coldSince: number | undefined;
  readonly #evidence: EvidenceWatches;
  readonly #refusals: RefusalWatch;
  /** Only a change to a DaemonSet that a policy or a known gate names invalidates it, so ask it about no other matcher. */
  readonly #daemonSets: DaemonSetIndex;
  /** The namespaces with a DaemonSet that some policy gives tolerations to. */
  #grantedNamespaces = new Set<string>();
  readonly #ownPods: PodMatcher | undefined;
  #remediations: RemediationIndex | undefined;

  constructor(
    private readonly context: WatchContext & { now: Clock },
    private readonly state: ClusterState,
    readonly settings: View.Settings,
    private readonly knownGates: () => readonly KnownGate[],
  ) {
    super();
    this.#ownPods = state.ownPods;
    this.budgets = new Budgets(settings.budgetRestMs);
    this.nodes = new Reflector(context, {
      path: paths.nodes(),
      trim: sharing((raw, previous) => trimWatchedNode(raw, { previous, now: context.now() })),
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
      onChange: (before, after) => this.#seeDaemonSet(before, after),
      onSynced: () => {
        this.#followAgents();
        this.emit('all');
      },
    });
    this.#daemonSets = new DaemonSetIndex(() => this.placedDaemonSets(), state);
    this.#refusals = new RefusalWatch(context, (key, isRepeat) => {
      const daemonSet = this.allDaemonSets.values().find((each) => refusalKey(each) === key);
      if (!daemonSet || !this.#isAgent(daemonSet)) return;
      if (isRepeat) this.#wakeGated();
      else this.emit('all');
    });
    this.#agentPods = new PodWatches(context, {
      trim: (raw, previous) => trimAgentPod(raw, previous, context.now()),
      nodeOf: ({ node }) => node,
      onChange: ({ node }) => this.emit('node', node),
      onSynced: () => this.emit('all'),
    });
    const onSynced = (): void => void this.emit('all');
    this.#boundPods = new PodWatches(context, {
      trim: trimBoundPod,
      nodeOf: ({ node }) => node,
      onChange: ({ node }) => this.emit('node', node),
      onSynced,
    });
    this.#replicas = new PodWatches(context, {
      trim: trimReplica,
      nodeOf: ({ node }) => node,
      // A gate closes a node that is down only if every replica tolerates its taint.
      onChange: () => {
        for (const { name, isDown } of this.nodes.values()) if (isDown) this.emit('node', name);
      },
      onSynced,
    });
    this.drains = new DrainWatch(context, (node) => this.emit('node', node));
    this.#evidence = new EvidenceWatches(context, { onChange: (node) => this.emit('node', node), onSynced });
    this.features = new NodeFeatureWatch(context, { onChange: (node) => this.emit('node', node), onSynced });
  }

  get policies(): PolicySet {
    return this.state.policies;
  }

  get nodeCount(): number {
    return this.nodes.size;
  }

  get remediations(): readonly View.Remediation[] {
    return this.#remediationIndex().all;
  }

  /** This ignores `features`: no gate needs them, and editing a rule can leave them cold for a long time. */
  get isWarm(): boolean {
    const caches = [
      this.nodes,
      this.allDaemonSets,
      this.#agentPods,
      this.#boundPods,
      this.#replicas,
      this.#evidence,
    ];
    return caches.every(({ synced }) => synced);
  }

  async run(signal: AbortSignal): Promise<void> {
    const follow = (): void => {
      this.features.follow(discoveredFeatures(this.policies));
      this.#evidence.follow(this.policies);
      this.#replicas.follow(this.#ownPods ? [this.#ownPods] : []);
      this.#followAgents();
      this.emit('all');
    };
    const onObject = (before?: StoredPolicy, after?: StoredPolicy): void => {
      const [was, is] = [toRemediation(before), toRemediation(after)];
      if (isDeepStrictEqual(was, is)) return;
      this.#remediations = undefined;
      for (const each of [was, is]) if (each) this.emit('node', each.nodeName);
    };
    const onNode = (name: string): void => {
      const node = this.node(name);
      this.drains.follow(name, !!node && needsContents(this.remediationsOf(name), node));
    };
    this.on('node', onNode);
    const onNamespace = (change: concerns.NamespaceChange): void => this.#seeNamespace(change);
    this.state
      .on('selectors', follow)
      .on('policies', follow)
      .on('namespace', onNamespace)
      .on('object', onObject);
    follow();
    await Promise.all([this.nodes, this.allDaemonSets, this.#refusals].map((each) => each.run(signal)));
    this.state
      .off('selectors', follow)
      .off('policies', follow)
      .off('namespace', onNamespace)
      .off('object', onObject);
    for (const watches of [this.#agentPods, this.#boundPods, this.#replicas]) watches.follow([]);
    this.features.follow(new Map());
    this.#evidence.follow(undefined);
    this.off('node', onNode).drains.stop();
  }

  node(name: string): NodeView | undefined {
    return this.nodes.get(name);
  }

  remediationsOf(node: string): View.Remediation[] {
    return this.#remediationIndex().on(node);
  }

  daemonSets(matcher: PodMatcher): readonly View.DaemonSetView[] | undefined {
    return this.allDaemonSets.synced ? this.#daemonSets.pickedBy(matcher) : undefined;
  }

  /** Every DaemonSet, with the selector that Kubernetes adds to its pods. */
  placedDaemonSets(): View.DaemonSetView[] {
    return this.allDaemonSets.values().map((each) => withImpliedSelector(each, this.state.selectors));
  }

  /** Valid for one turn of the event loop. */
  view(): Observed {
    this.#coldSince = this.isWarm ? undefined : (this.#coldSince ?? this.context.now());
    return viewOf({
      policies: this.policies,
      settings: this.settings,
      budgets: this.budgets,
      warmBy: (this.#coldSince ?? Infinity) + WARM_UP_MS,
      ownTolerations: this.state.sources.ownTolerations,
      ownSpec: this.state.sources.ownSpec,
      namespaces: this.state,
      nodes: this.nodes,
      daemonSets: (matcher) => this.daemonSets(matcher),
      remediations: this.#remediationIndex(),
      contentsOf: (node) => this.drains.contentsOf(node),
      agentPods: (matcher, node) => this.#agentPods.onNode(matcher, node),
      boundPods: (matcher, node) => this.#boundPods.onNode(matcher, node),
      replicas: () => (this.#ownPods ? this.#replicas.all(this.#ownPods) : []),
      ...this.#evidence.lookups,
      nodeFeatures: (node) => this.features.of(node),
      podRefusal: (daemonSet) => this.#refusals.of(refusalKey(daemonSet)),
    });
  }

  #seeDaemonSet(before: View.DaemonSetView | undefined, after: View.DaemonSetView | undefined): void {
    if (!this.allDaemonSets.synced) return;
    const versions = [before ?? [], after ?? []].flat();
    const isAgent = versions.some((each) => this.#isAgent(each));
    if (isAgent || versions.some((each) => concerns.isGranted(each, this.state))) this.#followAgents();
    else if (!isDeepStrictEqual(before?.spec, after?.spec)) this.emit('bystander');
    if (isAgent) this.emit('all');
  }

  #seeNamespace(change: concerns.NamespaceChange): void {
    const affects = (matchers: PodMatcher[]): boolean =>
      matchers.some((each) => concerns.changesSelection(change, each));
    const affectsAll = affects([...this.#agentMatchers(), ...protectedPods(this.policies, this)]);
    if (affectsAll || affects(concerns.toleratedPods(this.policies))) this.#followAgents();
    else if (concerns.touchesWhitelist(change, this.policies, this.#grantedNamespaces))
      this.emit('daemonSets');
    if (affectsAll) this.emit('all');
  }

  /** A removed gate's taint is stranded once its agents have gone, so they count too. */
  #agentMatchers(): PodMatcher[] {
    return [...concerns.agentsOf(this.policies), ...this.knownGates().flatMap(({ agents = [] }) => agents)];
  }

  #isAgent(daemonSet: View.DaemonSetView): boolean {
    return this.#agentMatchers().some(
      (matcher) => this.#daemonSets.pickedAmong(matcher, [daemonSet]).length > 0,
    );
  }

  #remediationIndex(): RemediationIndex {
    return (this.#remediations ??= remediationsIn(this.state.allStored(['NodeRemediation'])));
  }

  #index(node: NodeView | undefined, action: 'add' | 'delete'): void {
    if (!node) return;
    for (const { key } of node.taints) this.byTaintKey[action](key, node.name);
    for (const policy of policiesIn(node.record)) this.byOwner[action](policy, node.name);
  }

  /** Only the pods that some gate awaits are watched. */
  #followAgents(): void {
    this.#daemonSets.invalidate();
    if (this.allDaemonSets.synced) this.state.pinTo(this.allDaemonSets.values());
    this.#boundPods.follow(protectedPods(this.policies, this));
    const granted = this.allDaemonSets.values().filter((each) => concerns.isGranted(each, this.state));
    this.#grantedNamespaces = new Set(granted.map(({ namespace }) => namespace));
    this.#agentPods.follow(concerns.podsOfGates(this.policies, this));
    if (!this.allDaemonSets.synced) return;
    this.#wakeGated();
    this.emit('daemonSets');
  }

  #wakeGated(): void {
    const taints = allGates(this.policies).flatMap(taintsOf);
    for (const key of new Set(taints.map((taint) => taint.key)))
      for (const node of this.byTaintKey.get(key)) this.emit('node', node);
  }
}
