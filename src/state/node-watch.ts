import type { KubeObject } from '../kube/paths.ts';
import { Reflector, type ReflectorOptions, type WatchContext } from '../kube/reflector.ts';
import { MultiMap } from '../policy/multi-map.ts';

export interface NodeWatchOptions<Raw, T> extends Omit<ReflectorOptions<Raw, T>, 'onChange'> {
  nodeOf(item: T): string;
  /** Called with the old version and with the new, but not for the first list. */
  onChange(item: T, isNew: boolean): void;
}

export interface NodeWatch<Raw extends KubeObject, T> {
  reflector: Reflector<Raw, T>;
  /** Undefined while the cache is cold. */
  onNode(node: string): T[] | undefined;
  stop(): void;
}

/** Starts a watch of objects that each belong to a node. */
export function watchByNode<Raw extends KubeObject, T>(
  context: WatchContext,
  options: NodeWatchOptions<Raw, T>,
): NodeWatch<Raw, T> {
  const byNode = new MultiMap<string, T>();
  const reflector = new Reflector<Raw, T>(context, {
    ...options,
    onChange: (before, after) => {
      if (before) byNode.delete(options.nodeOf(before), before);
      if (after) byNode.add(options.nodeOf(after), after);
      if (reflector.synced)
        for (const item of [before, after]) if (item) options.onChange(item, item === after);
    },
  });
  const controller = new AbortController();
  void reflector.run(controller.signal);
  return {
    reflector,
    onNode: (node) => (reflector.synced ? [...byNode.get(node)] : undefined),
    stop: () => controller.abort(),
  };
}
