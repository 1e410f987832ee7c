import { paths } from '../kube/paths.ts';
import type { WatchContext } from '../kube/reflector.ts';
import type { NodeFeature } from '../taints/cluster-view.ts';
import { watchByNode, type NodeWatch } from './node-watch.ts';
import { trimNodeFeature, type RawNodeFeature } from './trim-node.ts';

interface Watch extends NodeWatch<RawNodeFeature, NodeFeature> {
  wanted: ReadonlySet<string>;
}

/** NFD's NodeFeatures, watched only while some rule reads them. */
export class NodeFeatureWatch {
  #watch: Watch | undefined;

  constructor(
    private readonly context: WatchContext,
    private readonly events: { onChange(node: string): void; onSynced(): void },
  ) {}

  get synced(): boolean {
    return this.#watch?.reflector.synced ?? true;
  }

  /** A feature that was not kept so far takes a new list. An empty set stops the watch. */
  follow(wanted: ReadonlySet<string>): void {
    if (wanted.size > 0 && [...wanted].every((name) => this.#watch?.wanted.has(name))) return;
    this.#watch?.stop();
    this.#watch = wanted.size > 0 ? this.#start(wanted) : undefined;
  }

  /** Undefined while the cache is cold. */
  of(node: string): NodeFeature[] | undefined {
    return this.#watch ? this.#watch.onNode(node) : [];
  }

  #start(wanted: ReadonlySet<string>): Watch {
    const watch = watchByNode<RawNodeFeature, NodeFeature>(this.context, {
      path: paths.nodeFeatures(),
      optional: true,
      trim: (raw) => trimNodeFeature(raw, wanted),
      nodeOf: ({ node }) => node,
      onChange: ({ node }) => this.events.onChange(node),
      onSynced: () => this.events.onSynced(),
    });
    return { ...watch, wanted };
  }
}
