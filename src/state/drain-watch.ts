// The pods that a remediation's taint has yet to evict, with one watch for each node that has the taint.
import { keyOf, paths } from '../kube/paths.ts';
import type { WatchContext } from '../kube/reflector.ts';
import { REMEDIATION_TAINT } from '../policy/names.ts';
import { compareText, isMirrorPod, type Taint } from '../scheduling/objects.ts';
import { sameIdentity } from '../scheduling/taints.ts';
import { toleratesForGood } from '../scheduling/tolerations.ts';
import type { NodeView } from '../model/node.ts';
import { watchByNode, type NodeWatch } from './node-watch.ts';
import type { RawPod } from './trim-pod.ts';

const TAINT: Taint = { key: REMEDIATION_TAINT, effect: 'NoExecute' };

/** A terminating pod counts, since it may still run. */
function trimEvicted({ metadata, spec }: RawPod): string | undefined {
  return isMirrorPod(metadata) || toleratesForGood(spec.tolerations ?? [], TAINT)
    ? undefined
    : keyOf(metadata);
}

export class DrainWatch {
  readonly #watches = new Map<string, NodeWatch<RawPod, string>>();

  constructor(
    private readonly context: WatchContext,
    private readonly onChange: (node: string) => void,
  ) {}

  /** `node` is undefined when it is gone, or has no remediation. */
  follow(name: string, node: NodeView | undefined): void {
    if (!node?.taints.some((taint) => sameIdentity(taint, TAINT))) {
      this.#watches.get(name)?.stop();
      this.#watches.delete(name);
    } else if (!this.#watches.has(name)) {
      const onChange = (): void => this.onChange(name);
      const watch = watchByNode<RawPod, string>(this.context, {
        path: paths.pods(),
        query: { fieldSelector: `spec.nodeName=${name}` },
        trim: trimEvicted,
        nodeOf: () => name,
        onChange,
        onSynced: onChange,
      });
      this.#watches.set(name, watch);
    }
  }

  /** Undefined while the cache is cold. */
  podsLeft(node: string): string[] | undefined {
    return this.#watches.get(node)?.onNode(node)?.toSorted(compareText);
  }

  stop(): void {
    for (const name of this.#watches.keys()) this.follow(name, undefined);
  }
}
