// The words for what the autoscalers have not been told.
import { flagFor, STATUS_TAINT_COST } from '../../autoscaler/recognised-taints.ts';
import {
  formatVersion,
  READINESS_PREFIX_SINCE,
  STARTUP_TAINT_PREFIX_SINCE,
} from '../../autoscaler/versions.ts';
import { GROUP } from '../../policy/names.ts';
import { formatTaint } from '../../scheduling/taints.ts';
import type { AutoscalerFinding, PoolFault, PoolPatch } from '../autoscalers.ts';
import { kubectl } from '../text.ts';
import type { Table } from './entry.ts';
import { explainCommand } from './fixes.ts';

export const LAUNCH_LOOP = 'so Karpenter launches node after node for one pending pod';

function mergePatch(resource: string, names: string[], spec: object): string {
  return kubectl('patch', resource, ...names, '--type=merge', '-p', JSON.stringify({ spec }));
}

function describeFault(fault: Exclude<PoolFault, { type: 'undeclared' }>): string {
  const taint = formatTaint(fault.taint);
  const gate = `StartupGate/${fault.gate}`;
  switch (fault.type) {
    case 'mismatch':
      return `sets ${taint}, but the taint of ${gate} is ${formatTaint(fault.wanted)}.`;
    case 'permanent':
      return `has ${taint}, the taint of ${gate}, in its taints list, which Karpenter treats as permanent. It belongs in startupTaints.`;
    case 'unselected':
      return `sets ${taint}, but ${gate} does not select its nodes, so nothing removes the taint.`;
    case 'no-agent':
      return `sets ${taint}, but an agent of ${gate} cannot run on its nodes (${fault.why}).`;
  }
}

function describeFaults(faults: readonly PoolFault[]): string {
  const undeclared = faults
    .filter(({ type }) => type === 'undeclared')
    .map(({ taint }) => formatTaint(taint));
  const isAdded = faults.some((fault) => fault.type === 'undeclared' && fault.isAdded);
  const cost = isAdded ? ` taintNewNodes still taints its nodes, ${LAUNCH_LOOP}.` : '';
  return [
    ...(undeclared.length > 0 ? [`does not declare ${undeclared.join(', ')} in startupTaints.${cost}`] : []),
    ...faults.flatMap((fault) => (fault.type === 'undeclared' ? [] : describeFault(fault))),
  ].join(' The pool also ');
}

function describePool({ pool, pools = [pool], faults, alsoIfOld = [] }: PoolPatch): string {
  const subject = pools.length > 1 ? "Each of Karpenter's NodePools" : "Karpenter's NodePool";
  const ifOld = ` If Karpenter is older than ${formatVersion(READINESS_PREFIX_SINCE)}, the pool also needs ${alsoIfOld.map(formatTaint).join(', ')} in startupTaints.`;
  return `${subject} ${pools.join(', ')} ${describeFaults(faults)}${alsoIfOld.length > 0 ? ifOld : ''}`;
}

/** The command that fixes a finding, if one does. */
export function patchesFor(finding: AutoscalerFinding): string[] {
  if (finding.type === 'gate-taints-pool-without-agent') {
    const { gate, matchExpressions } = finding;
    return [mergePatch(`startupgates.${GROUP}`, [gate], { nodeSelector: { matchExpressions } })];
  }
  if (!('lists' in finding) || finding.isReadOnly) return [];
  const { pool, pools = [pool], lists } = finding;
  return [mergePatch('nodepools.karpenter.sh', pools, { template: { spec: lists } })];
}

function patchPool(finding: AutoscalerFinding & PoolPatch): string[] {
  if (finding.isReadOnly)
    return [
      "# The platform manages this pool, so you cannot change it. Exclude it in the gate's nodeSelector.",
    ];
  return [
    ...patchesFor(finding),
    "# Karpenter then replaces the pool's nodes, as for any change to its template.",
    ...(finding.faults.some(({ type }) => type === 'no-agent' || type === 'unselected')
      ? ['# If these nodes are meant to be gated, make the gate and its agent select them instead.']
      : []),
  ];
}

export const AUTOSCALERS: Table<AutoscalerFinding> = {
  'autoscaler-unaware': {
    reason: 'AutoscalerUnaware',
    severity: 'problem',
    check: 'cluster-autoscaler',
    message: ({ pod, key }) =>
      `Cluster Autoscaler (${pod}) treats the taint ${key} as permanent, so a node group may fail to scale up, or scale up twice.`,
    fix: ({ key }) => ['# Add to its arguments:', flagFor(key)],
  },
  'autoscaler-status-taint': {
    reason: 'GateIsStatusTaint',
    severity: 'problem',
    check: 'cluster-autoscaler',
    message: ({ pod, key }) =>
      `Cluster Autoscaler (${pod}) treats the gate's taint ${key} as a status taint: ${STATUS_TAINT_COST}.`,
    fix: ({ key }) => ['# In its arguments, remove any --status-taint for this key, and add:', flagFor(key)],
  },
  'autoscaler-halted': {
    reason: 'ScalingHalted',
    severity: 'problem',
    check: 'cluster-autoscaler',
    message: ({ pod, group, nodes, unready, closed }) =>
      `Cluster Autoscaler (${pod}) counts ${unready} of the ${nodes} nodes of ${group ? `the group ${group}` : 'the cluster'} as unready, ${closed.length} of them because of a startup taint. By default it stops scaling ${group ? 'that group' : 'every group'} while more than 3 nodes and more than 45% are unready, so pending pods get no new node.`,
    fix: ({ closed }) => [
      '# Open or replace the closed nodes. To see what one waits for:',
      ...closed.slice(0, 1).map(explainCommand),
    ],
  },
  'autoscaler-untrusted': {
    reason: 'UntrustedAutoscaler',
    severity: 'note',
    check: 'cluster-autoscaler',
    message: ({ pods }) =>
      `${pods[0]}${pods.length > 1 ? `, like ${pods.length - 1} more,` : ''} looks like an autoscaler, but is not checked: no service account in its namespace is known to have permission to change Nodes.`,
    fix: () => [
      '# If it is a real autoscaler, run doctor with permission to list ClusterRoles and ClusterRoleBindings.',
    ],
  },
  'autoscaler-lacks-prefix-flag': {
    reason: 'AutoscalerFlagUnknown',
    severity: 'problem',
    check: 'cluster-autoscaler',
    message: ({ pod, version }) =>
      `Cluster Autoscaler ${formatVersion(version)} (${pod}) is given --startup-taint-prefix, which exists only from ${formatVersion(STARTUP_TAINT_PREFIX_SINCE)}.`,
    fix: () => ['# Replace it with one --startup-taint for each key.'],
  },
  'pool-taints': {
    reason: 'NodePoolTaintsWrong',
    severity: 'problem',
    check: 'karpenter',
    message: describePool,
    fix: patchPool,
  },
  'pool-taints-if-old': {
    reason: 'KarpenterVersionUnseen',
    severity: 'note',
    check: 'karpenter',
    message: (patch) =>
      `Karpenter's version is unknown. With ${formatVersion(READINESS_PREFIX_SINCE)} or later, nothing needs to change. With an older version: ${describePool(patch)}`,
    fix: patchPool,
  },
  'pool-partly-gated': {
    reason: 'NodePoolPartlyGated',
    severity: 'problem',
    check: 'karpenter',
    message: ({ pool, gate, taint }) =>
      `StartupGate/${gate} and its agents cover only some nodes of Karpenter's NodePool ${pool}. Those nodes need ${formatTaint(taint)} in startupTaints, but it would keep the pool's other nodes closed.`,
    fix: () => [
      '# Split the pool, and declare the taint only for the nodes that the gate and its agents select.',
      '# Or make the gate and its agents select the whole pool.',
    ],
  },
  'gate-taints-pool-without-agent': {
    reason: 'GateTaintsPoolWithoutAgent',
    severity: 'problem',
    check: 'karpenter',
    message: ({ gate, taint, pools }) =>
      `StartupGate/${gate} puts ${formatTaint(taint)} on new nodes where an agent cannot run: ${pools.map(({ name, why }) => `NodePool ${name} (${why})`).join(', ')}.`,
    fix: (finding) => [
      ...patchesFor(finding),
      '# If these nodes are meant to be gated, let the agent run there instead.',
    ],
  },
};
