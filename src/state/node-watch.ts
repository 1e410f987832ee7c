import type { KubeObject } from '../kube/paths.ts';
import { Reflector, type ReflectorOptions, type WatchContext } from '../kube/reflector.ts';
import { sharing } from './sharing.ts';

export interface NodeWatchOptions<Raw, T> extends Omit<ReflectorOptions<Raw, T>, 'onChange'> {
  /** Undefined for an object that is never looked up by its node. */
  nodeOf(item: T): string | undefined;
  /** Called with the old version and with the new, but not for the first list. */
  onChange(item: T, isNew: boolean): void;
}

export interface NodeWatch<Raw extends KubeObject, T> {
  reflector: Reflector<Raw, T>;
  /** Undefined while the cache is cold. */
  onNode(node: string): readonly T[] | undefined;
  stop(): void;
}

/** Starts a watch of objects that each belong to a node. */
export function watchByNode<Raw extends KubeObject, T>(
  context: WatchContext,
  options: NodeWatchOptions<Raw, T>,
): NodeWatch<Raw, T> {
  // Most nodes have one object, and a Set for it would use half as much memory as the object itself.
  const byNode = new Map<string, readonly T[]>();
  const refile = (item: T, change: (items: readonly T[]) => T[]): void => {
    const node = options.nodeOf(item);
    if (node === undefined) return;
    const items = change(byNode.get(node) ?? []);
    if (items.length > 0) byNode.set(node, items);
    else byNode.delete(node);
  };
  const reflector = new Reflector<Raw, T>(context, {
    ...options,
    trim: sharing((raw, previous) => options.trim(raw, previous)),
    onChange: (before, after) => {
      if (before) refile(before, (items) => items.filter((each) => each !== before));
      if (after) refile(after, (items) => items.concat([after]));
      if (reflector.synced)
        for (const item of [before, after]) if (item) options.onChange(item, item === after);
    },
  });
  const controller = new AbortController();
  void reflector.run(controller.signal);
  return {
    reflector,
    onNode: (node) => (reflector.synced ? (byNode.get(node) ?? []) : undefined),
    stop: () => controller.abort(),
  };
}
