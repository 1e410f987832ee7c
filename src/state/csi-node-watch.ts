import { paths } from '../kube/paths.ts';
import type { WatchContext } from '../kube/reflector.ts';
import type { Clock } from '../kube/timing.ts';
import type { Times } from '../model/node.ts';
import { watchByNode, type NodeWatch } from './node-watch.ts';
import { trimCsiNode, type CsiNodeView, type RawCsiNode } from './trim-node.ts';

/** CSINodes, watched only while some gate waits for a driver. */
export class CsiNodeWatch {
  #watch: NodeWatch<RawCsiNode, CsiNodeView> | undefined;

  constructor(
    private readonly context: WatchContext & { now: Clock },
    private readonly events: { onChange(node: string): void; onSynced(): void },
  ) {}

  get synced(): boolean {
    return this.#watch?.reflector.synced ?? true;
  }

  follow(isWanted: boolean): void {
    if (isWanted === !!this.#watch) return;
    this.#watch?.stop();
    this.#watch = isWanted ? this.#start() : undefined;
  }

  /** Undefined while the cache is cold. */
  of(node: string): Times | undefined {
    const found = this.#watch?.onNode(node);
    return found && (found[0]?.drivers ?? {});
  }

  #start(): NodeWatch<RawCsiNode, CsiNodeView> {
    return watchByNode<RawCsiNode, CsiNodeView>(this.context, {
      path: paths.csiNodes(),
      trim: (raw, previous) =>
        trimCsiNode(
          raw,
          previous ?? (this.#watch?.reflector.synced ? { node: '', drivers: {} } : undefined),
          this.context.now(),
        ),
      nodeOf: ({ node }) => node,
      onChange: ({ node }) => this.events.onChange(node),
      onSynced: () => this.events.onSynced(),
    });
  }
}
