// The DaemonSet controller goes by the template alone, but a pod runs only where the selector that it is then given matches.
import { impliedSelector, type SelectorLookup } from '../scheduling/implied-selector.ts';
import type { DaemonSetView } from './view.ts';

/** Views are compared by identity, so the same question gets the same object. */
const made = new WeakMap<DaemonSetView, { key: string; view: DaemonSetView }>();

export function withImpliedSelector(
  daemonSet: DaemonSetView,
  lookup: SelectorLookup | undefined,
): DaemonSetView {
  const { namespace, spec } = daemonSet;
  const implied = impliedSelector(namespace, spec, lookup);
  if (!implied) return daemonSet;
  const key = JSON.stringify(implied);
  const known = made.get(daemonSet);
  if (known?.key === key) return known.view;
  const nodeSelector = { ...implied, ...spec.nodeSelector };
  const view = { ...daemonSet, spec: { ...spec, nodeSelector }, writtenSpec: spec };
  made.set(daemonSet, { key, view });
  return view;
}
