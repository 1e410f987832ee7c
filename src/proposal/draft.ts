// A policy that is being proposed, with its reasons.
import type * as z from 'zod';
import type { PresetName } from '../policy/presets.ts';
import type { startupGateSpec } from '../policy/startup-gate.ts';
import { OS_LABEL, type Requirement } from '../scheduling/objects.ts';

/** A gate's spec as a person writes it, without the defaults. */
export type GateSpec = z.input<typeof startupGateSpec>;

export interface GateDraft {
  kind: 'StartupGate';
  name: string;
  spec: GateSpec;
  notes: string[];
  /** The preset that it began as, and the namespace that the preset is pinned to. */
  preset?: { name: PresetName; namespace?: string };
}

/** A gate that exists, or that is already proposed. */
export interface OtherGate {
  name: string;
  spec: Pick<GateSpec, 'dryRun' | 'nodeSelector' | 'taint' | 'agents' | 'except'>;
}

export type Draft =
  | GateDraft
  | { kind: 'NodeTaintRule'; name: string; spec: { rules: object[]; dryRun?: boolean }; notes: string[] };

/** `notes` are about what did not become a draft. */
export interface Drafted<D extends Draft = Draft> {
  drafts: D[];
  notes: string[];
}

export function notTranslated(source: string, why: string): Drafted<never> {
  return { drafts: [], notes: [`Not translated: ${source}. ${why}`] };
}

export function unknownFieldNotes(object: object, shape: object): string[] {
  return Object.keys(object)
    .filter((field) => !Object.hasOwn(shape, field))
    .map((field) => `Does not carry over: the unknown field ${field}.`);
}

export type Expression = Requirement & {
  operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
  values?: string[];
};

export function joined<D extends Draft>(parts: readonly Drafted<D>[]): Drafted<D> {
  return { drafts: parts.flatMap(({ drafts }) => drafts), notes: parts.flatMap(({ notes }) => notes) };
}

/** The same gate, for only those of its nodes that meet the expressions too. */
export function narrowed(spec: GateSpec, added: readonly Expression[]): GateSpec {
  if (added.length === 0) return spec;
  const matchExpressions = [...(spec.nodeSelector?.matchExpressions ?? []), ...added];
  return { ...spec, nodeSelector: { ...spec.nodeSelector, matchExpressions } };
}

export function inNamespaces(values: string[]): { matchExpressions: Expression[] } {
  return { matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values }] };
}

export const NOT_WINDOWS: Expression = { key: OS_LABEL, operator: 'NotIn', values: ['windows'] };

export function isGate(draft: Draft): draft is GateDraft {
  return draft.kind === 'StartupGate';
}
