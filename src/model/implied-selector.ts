// The DaemonSet controller goes by the template alone, but a pod runs only where the selector that it is then given matches.
import { classSelector, impliedSelector, type SelectorLookup } from '../scheduling/implied-selector.ts';
import type { Labels, PodSpec } from '../scheduling/objects.ts';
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
  const ofClass = classSelector(spec, lookup);
  const key = JSON.stringify([implied, ofClass]);
  const known = made.get(daemonSet);
  if (known?.key === key) return known.view;
  const adding = (added?: Labels): PodSpec => ({ ...spec, nodeSelector: { ...added, ...spec.nodeSelector } });
  const view = { ...daemonSet, spec: adding(implied), writtenSpec: spec, certainSpec: adding(ofClass) };
  made.set(daemonSet, { key, view });
  return view;
}
