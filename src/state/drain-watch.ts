// What is on the nodes that are being drained: one watch of pods for each, and budgets and volumes while there is any.
import { paths } from '../kube/paths.ts';
import type { WatchContext } from '../kube/reflector.ts';
import type { Attachment, DisruptionBudget, DrainPod, NodeContents } from '../model/contents.ts';
import { watchByNode, type NodeWatch } from './node-watch.ts';
import { trimAttachment, trimBudget, trimDrainPod } from './trim-contents.ts';
import type { RawAttachment, RawBudget, RawDrainPod } from './trim-contents.ts';

interface SharedWatches {
  /** Filed by namespace. */
  budgets: NodeWatch<RawBudget, DisruptionBudget>;
  volumes: NodeWatch<RawAttachment, Attachment>;
}

export class DrainWatch {
  readonly #pods = new Map<string, NodeWatch<RawDrainPod, DrainPod>>();
  #shared: SharedWatches | undefined;

  constructor(
    private readonly context: WatchContext,
    private readonly onChange: (node: string) => void,
  ) {}

  follow(node: string, isWanted: boolean): void {
    if (isWanted === this.#pods.has(node)) return;
    if (isWanted) {
      this.#pods.set(node, this.#watchPods(node));
      this.#shared ??= this.#watchShared();
      return;
    }
    this.#pods.get(node)?.stop();
    this.#pods.delete(node);
    if (this.#pods.size > 0) return;
    this.#shared?.budgets.stop();
    this.#shared?.volumes.stop();
    this.#shared = undefined;
  }

  contentsOf(node: string): NodeContents {
    return {
      pods: this.#pods.get(node)?.onNode(node),
      volumes: this.#shared?.volumes.onNode(node),
      budgetsIn: (namespace) => this.#shared?.budgets.onNode(namespace),
    };
  }

  stop(): void {
    for (const node of this.#pods.keys()) this.follow(node, false);
  }

  #watchPods(node: string): NodeWatch<RawDrainPod, DrainPod> {
    const onChange = (): void => this.onChange(node);
    return watchByNode(this.context, {
      path: paths.pods(),
      query: { fieldSelector: `spec.nodeName=${node}` },
      trim: trimDrainPod,
      nodeOf: () => node,
      onChange,
      onSynced: onChange,
    });
  }

  #watchShared(): SharedWatches {
    const onSynced = (): void => {
      for (const node of this.#pods.keys()) this.onChange(node);
    };
    return {
      budgets: watchByNode(this.context, {
        path: paths.disruptionBudgets(),
        trim: trimBudget,
        nodeOf: ({ namespace }) => namespace,
        onChange: ({ namespace }) => {
          for (const [node, pods] of this.#pods)
            if (pods.onNode(node)?.some((pod) => pod.namespace === namespace)) this.onChange(node);
        },
        onSynced,
      }),
      volumes: watchByNode(this.context, {
        path: paths.volumeAttachments(),
        trim: trimAttachment,
        nodeOf: ({ node }) => node,
        onChange: ({ node }) => {
          if (this.#pods.has(node)) this.onChange(node);
        },
        onSynced,
      }),
    };
  }
}
