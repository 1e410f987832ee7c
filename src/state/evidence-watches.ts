// The objects that only `waitFor` needs. Each kind is watched only while some gate waits for it.
import { paths, type KubeObject } from '../kube/paths.ts';
import type { WatchContext } from '../kube/reflector.ts';
import type { Clock } from '../kube/timing.ts';
import type { ClusterView, ResourceSlice } from '../model/view.ts';
import { awaits, type PolicySet } from '../policy/policy-set.ts';
import { watchByNode, type NodeWatch, type NodeWatchOptions } from './node-watch.ts';
import { RESOURCE_SLICE_PATHS, trimResourceSlice, type RawResourceSlice } from './resource-slices.ts';
import { trimCsiNode, type CsiNodeView, type RawCsiNode } from './trim-node.ts';

export class EvidenceWatches {
  #csiNodes: NodeWatch<RawCsiNode, CsiNodeView> | undefined;
  #slices: NodeWatch<RawResourceSlice, ResourceSlice> | undefined;

  constructor(
    private readonly context: WatchContext & { now: Clock },
    private readonly events: { onChange(node: string): void; onSynced(): void },
  ) {}

  get synced(): boolean {
    return [this.#csiNodes, this.#slices].every((watch) => watch?.reflector.synced ?? true);
  }

  /** With no policies, every watch stops. Objects in the first list count as having always existed. */
  follow(policies: PolicySet | undefined): void {
    const { now } = this.context;
    this.#csiNodes = this.#follow(this.#csiNodes, !!policies && awaits('csiDriver', policies), {
      path: paths.csiNodes(),
      trim: (raw, previous) =>
        trimCsiNode(
          raw,
          previous ?? (this.#csiNodes?.reflector.synced ? { node: '', drivers: {} } : undefined),
          now(),
        ),
    });
    const [path = '', ...olderPaths] = RESOURCE_SLICE_PATHS;
    this.#slices = this.#follow(this.#slices, !!policies && awaits('draDriver', policies), {
      path,
      olderPaths,
      optional: true,
      trim: (raw, previous) =>
        trimResourceSlice(raw, previous?.since ?? (this.#slices?.reflector.synced ? now() : 0)),
    });
  }

  readonly lookups: Pick<ClusterView, 'csiDrivers' | 'resourceSlices'> = {
    csiDrivers: (node) => {
      const found = this.#csiNodes?.onNode(node);
      return found && (found[0]?.drivers ?? {});
    },
    resourceSlices: (node) => this.#slices?.onNode(node),
  };

  #follow<Raw extends KubeObject, T extends { node: string }>(
    watch: NodeWatch<Raw, T> | undefined,
    isWanted: boolean,
    options: Omit<NodeWatchOptions<Raw, T>, 'nodeOf' | 'onChange'>,
  ): NodeWatch<Raw, T> | undefined {
    if (!isWanted) {
      watch?.stop();
      return undefined;
    }
    return (
      watch ??
      watchByNode<Raw, T>(this.context, {
        ...options,
        nodeOf: ({ node }) => node,
        onChange: ({ node }) => this.events.onChange(node),
        onSynced: () => this.events.onSynced(),
      })
    );
  }
}
