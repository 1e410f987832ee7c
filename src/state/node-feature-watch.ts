import { paths } from '../kube/paths.ts';
import type { WatchContext } from '../kube/reflector.ts';
import { covers, type FeatureReads } from '../policy/feature-reads.ts';
import type { NodeFeature } from '../model/view.ts';
import { watchByNode, type NodeWatch } from './node-watch.ts';
import { trimNodeFeature, type RawNodeFeature } from './trim-node.ts';

interface Watch extends NodeWatch<RawNodeFeature, NodeFeature> {
  wanted: FeatureReads;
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

  /** To read more than was kept takes a new list, and the cache is cold until then. To read nothing stops the watch. */
  follow(wanted: FeatureReads): void {
    if (wanted.size > 0 && this.#watch && covers(this.#watch.wanted, wanted)) return;
    this.#watch?.stop();
    this.#watch = wanted.size > 0 ? this.#start(wanted) : undefined;
  }

  /** Undefined while the cache is cold. */
  of(node: string): readonly NodeFeature[] | undefined {
    return this.#watch ? this.#watch.onNode(node) : [];
  }

  #start(wanted: FeatureReads): Watch {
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
