// A selector that Kubernetes will give a pod counts as the workload's own.
import type { Placement } from '../policy/placement.ts';
import type { NodeConstraints } from '../scheduling/affinity.ts';
import { impliedSelector, type SelectorLookup } from '../scheduling/implied-selector.ts';
import { own, type Labels } from '../scheduling/objects.ts';
import { inheritConstraints, type Inheritance } from './constraints.ts';
import type { Workload } from './types.ts';

export interface Implied {
  selector?: Labels;
  /** The name of a RuntimeClass that could not be read. */
  unknownClass?: string;
}

export function impliedFor(
  { request, pod, templatePath }: Workload,
  lookup: SelectorLookup | undefined,
): Implied {
  // A Pod that comes from the API server has been through those plugins already.
  if (templatePath.length === 0 && request.user) return {};
  const name = pod.spec.runtimeClassName;
  return {
    selector: impliedSelector(request.namespace, pod.spec, lookup),
    unknownClass: name && !lookup?.runtimeClassSelector(name) ? name : undefined,
  };
}

/** Inherits what agrees with both the author's constraints and the implied selector, and writes none of the latter. */
export function inheritBeside(
  { selector, unknownClass }: Implied,
  authors: NodeConstraints,
  placement: Placement,
): Inheritance {
  if (unknownClass && (placement.nodeAffinity || Object.keys(placement.nodeSelector ?? {}).length > 0)) {
    const reason = `nodeSelector and node affinity are not inherited: the RuntimeClass ${JSON.stringify(unknownClass)} is not known to taintkeeper, and may contradict them`;
    return { result: authors, taken: {}, overruled: [reason], isUndecided: true };
  }
  if (!selector) return inheritConstraints(authors, placement);
  // A key on which the two agree is inherited as usual, so a template that has it does not change.
  const differing = Object.entries(selector).filter(
    ([key, value]) => own(placement.nodeSelector, key) !== value,
  );
  const implied = Object.fromEntries(differing);
  const inheritance = inheritConstraints(
    { ...authors, nodeSelector: { ...implied, ...authors.nodeSelector } },
    placement,
    (key) =>
      own(authors.nodeSelector, key) === undefined ? "the workload's RuntimeClass or namespace" : undefined,
  );
  const nodeSelector = { ...authors.nodeSelector, ...inheritance.taken.nodeSelector };
  return { ...inheritance, result: { ...inheritance.result, nodeSelector } };
}
