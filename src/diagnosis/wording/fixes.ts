// Lines that several fixes share.
import { REPAIR_MANAGER, UNGATED_REPAIR_MANAGER } from '../../policy/names.ts';
import { NO_GATE } from '../../policy/shared-taint.ts';
import type { Taint, Toleration } from '../../scheduling/objects.ts';
import { formatTaint } from '../../scheduling/taints.ts';
import { tolerationFor } from '../../scheduling/tolerations.ts';
import type { GateFate, Named } from '../findings.ts';
import { kubectl, shellCommand } from '../text.ts';
import type { Owner } from '../../model/view.ts';

/** `id` is `Kind/name`. */
export function onPolicy(verb: 'edit' | 'delete', id: string): string {
  const [kind = '', name = ''] = id.split('/');
  return kubectl(verb, kind.toLowerCase(), name);
}

export function explainCommand(node: string): string {
  return shellCommand('taintkeeper', 'explain', node);
}

export function untaint(node: string, taint: Taint): string {
  return kubectl('taint', 'node', node, `${formatTaint(taint)}-`);
}

export function showLogs({ namespace, name }: Named): string {
  return kubectl('-n', namespace, 'logs', `deployment/${name}`);
}

/** The field manager tells the webhook that this is a repair, so it adds no placement. */
export function readmit({ namespace, name }: Named, policy: string): string {
  return kubectl(
    '-n',
    namespace,
    'patch',
    'daemonset',
    name,
    '--type=merge',
    '-p',
    '{}',
    `--field-manager=${policy === NO_GATE ? UNGATED_REPAIR_MANAGER : REPAIR_MANAGER}`,
  );
}

export function tolerationLines(tolerations: readonly Toleration[]): string[] {
  // Unquoted, a value such as `true` would not be a string.
  const field = ([name, value]: [string, unknown]): string =>
    `${name}: ${name === 'value' ? JSON.stringify(value) : String(value)}`;
  return [
    '#   tolerations:',
    ...tolerations.map((each) => `#     - {${Object.entries(each).map(field).join(', ')}}`),
  ];
}

/** Where the tolerations go for a DaemonSet whose controller treats any change to its template as an upgrade. */
export function whereOwnerTakesTolerations({ kind, name }: Owner): string {
  const owner = JSON.stringify(`${kind}/${name}`);
  if (kind !== 'ClusterPolicy' && kind !== 'NVIDIADriver')
    return `Its owner ${owner} treats any change to the pod template as an upgrade, so add the toleration through that owner.`;
  const field = kind === 'ClusterPolicy' ? 'spec.daemonsets.tolerations' : 'spec.tolerations';
  return `Add the toleration to ${field} of ${owner}, and keep the existing ones. This starts a driver upgrade: the GPU Operator may drain each GPU node.`;
}

export function throughOwner(owner: Owner, tolerations: readonly Toleration[]): string[] {
  return [`# ${whereOwnerTakesTolerations(owner)}`, ...tolerationLines(tolerations)];
}

export const FATES: Record<GateFate, string> = {
  deleted: 'has been deleted',
  'dry-run': 'is now a dry run',
  invalid: 'is invalid',
  uninstalled: 'stops working when taintkeeper is uninstalled',
  changed: 'now has another taint',
};

/** For a message, since a status shows no fix. */
export function ownTolerationAdvice(taint: Taint): string {
  return `Add ${JSON.stringify(tolerationFor(taint))} to the chart's tolerations.`;
}

export function ownTolerationFix({ taint }: { taint: Taint }): string[] {
  return ["# Add to the chart's values:", ...tolerationLines([tolerationFor(taint)])];
}
