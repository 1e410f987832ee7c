import type * as z from 'zod';
import { objectName } from './fields.ts';
import { nodeRemediationSpec, nodeRemediationStatus } from './node-remediation.ts';
import { nodeTaintRuleSpec, nodeTaintRuleStatus } from './node-taint-rule.ts';
import { placementPolicySpec, placementPolicyStatus } from './placement-policy.ts';
import { startupGateSpec, startupGateStatus } from './startup-gate.ts';

export interface KindDefinition {
  plural: string;
  description: string;
  spec: z.ZodType;
  status: z.ZodType;
  /** What `kubectl get` shows, besides Ready, its reason and the age. */
  columns: { name: string; type: 'string' | 'integer' | 'boolean'; jsonPath: string }[];
}

export const KINDS = {
  StartupGate: {
    plural: 'startupgates',
    description: 'Keeps workloads off a node until its agents are Ready.',
    spec: startupGateSpec,
    status: startupGateStatus,
    columns: [
      { name: 'Taint', type: 'string', jsonPath: '.status.taint' },
      { name: 'Waiting', type: 'integer', jsonPath: '.status.nodesWaiting' },
      { name: 'Timed-Out', type: 'integer', jsonPath: '.status.nodesTimedOut' },
      { name: 'Uncovered', type: 'integer', jsonPath: '.status.nodesUncovered' },
    ],
  },
  PlacementPolicy: {
    plural: 'placementpolicies',
    description: 'Makes workloads run where their operator runs.',
    spec: placementPolicySpec,
    status: placementPolicyStatus,
    columns: [
      { name: 'Source', type: 'string', jsonPath: '.status.sourcePod' },
      { name: 'Node-Selector', type: 'string', jsonPath: '.status.placement.nodeSelector' },
      { name: 'Priority', type: 'integer', jsonPath: '.spec.priority' },
    ],
  },
  NodeTaintRule: {
    plural: 'nodetaintrules',
    description: 'Taints nodes by their labels, conditions or hardware.',
    spec: nodeTaintRuleSpec,
    status: nodeTaintRuleStatus,
    columns: [
      { name: 'Matched', type: 'integer', jsonPath: '.status.nodesMatched' },
      { name: 'Tainted', type: 'integer', jsonPath: '.status.nodesTainted' },
      { name: 'Waiting', type: 'integer', jsonPath: '.status.nodesWaiting' },
    ],
  },
  NodeRemediation: {
    plural: 'noderemediations',
    description: "Evicts an unhealthy node's pods, and keeps it empty until this object is deleted.",
    spec: nodeRemediationSpec,
    status: nodeRemediationStatus,
    columns: [
      { name: 'Node', type: 'string', jsonPath: '.status.nodeName' },
      { name: 'Effect', type: 'string', jsonPath: '.spec.effect' },
      { name: 'Fenced', type: 'boolean', jsonPath: '.spec.fenced' },
      { name: 'Pods-Left', type: 'integer', jsonPath: '.status.podsLeft' },
      { name: 'Drain', type: 'string', jsonPath: '.status.conditions[?(@.type=="Drained")].reason' },
    ],
  },
} satisfies Record<string, KindDefinition>;

export type Kind = keyof typeof KINDS;

export function isKind(value: unknown): value is Kind {
  return typeof value === 'string' && Object.hasOwn(KINDS, value);
}

export const KIND_NAMES: Kind[] = Object.keys(KINDS).filter(isKind);

/** How a policy is named in records, audit annotations, logs and metrics. */
export function policyId({ kind, name }: { kind: Kind; name: string }): string {
  return `${kind}/${name}`;
}

/** Undefined for a text that names no policy. */
export function splitPolicyId(id: string): { kind: Kind; name: string } | undefined {
  const [kind, name] = id.split('/');
  return isKind(kind) && name && objectName.safeParse(name).success ? { kind, name } : undefined;
}
