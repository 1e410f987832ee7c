// Which DaemonSets a matcher picks and trusts. The leader, the commands, `plan` and `init` all ask here.
import type { PodMatcher } from '../policy/fields.ts';
import { matches, subjectOfDaemonSet, type NamespaceLookup } from '../policy/matcher.ts';
import { trusts } from '../policy/trust.ts';
import type { DaemonSetView } from './view.ts';

/** The matcher that picks every DaemonSet. */
export const EVERYTHING = {};

export class DaemonSetIndex {
  #cache = new WeakMap<PodMatcher, readonly DaemonSetView[]>();

  constructor(
    private readonly all: () => readonly DaemonSetView[],
    private readonly namespaces: NamespaceLookup,
  ) {}

  /** Each matcher is matched once, until `invalidate`. `EVERYTHING` is never cached. */
  readonly pickedBy = (matcher: PodMatcher): readonly DaemonSetView[] => {
    if (matcher === EVERYTHING) return this.all();
    const found = this.#cache.get(matcher) ?? this.pickedAmong(matcher, this.all());
    this.#cache.set(matcher, found);
    return found;
  };

  pickedAmong(matcher: PodMatcher, candidates: readonly DaemonSetView[]): DaemonSetView[] {
    return candidates.filter(
      (each) =>
        trusts(matcher, each.namespace) && matches(matcher, subjectOfDaemonSet(each, this.namespaces)),
    );
  }

  /** Call this when a DaemonSet or a namespace changes in a way that some matcher can see. */
  invalidate(): void {
    this.#cache = new WeakMap();
  }
}
