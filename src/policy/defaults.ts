import type { Gate } from './gate-order.ts';
import { policyId } from './kinds.ts';
import { INHERIT_LABEL } from './names.ts';
import { parsePolicy, type ParsedPolicy } from './parse.ts';
import { presetPolicy, PRESETS } from './presets.ts';

export const DEFAULT_GATE = parsePolicy('StartupGate', 'datadog', presetPolicy('datadog').spec);

export function isDefaultGate(policy: Pick<ParsedPolicy, 'kind' | 'name'>): boolean {
  return policyId(policy) === policyId(DEFAULT_GATE);
}

/** The default gate, unless it has been told to close nodes. It does nothing until a pool sets its taint. */
export function isUnaskedFor({ name, spec }: Pick<Gate, 'name' | 'spec'>): boolean {
  const hasOwnKey = PRESETS.some((each) => each.name === name && each.spec.taint.key === spec.taint.key);
  return isDefaultGate({ kind: 'StartupGate', name }) && hasOwnKey && !spec.taintNewNodes && !spec.closeAgain;
}

/** The policies in force with no configuration. The chart renders the same two, which a test checks. */
export function defaultPolicies(ownNamespace: string | undefined): ParsedPolicy[] {
  const optedIn = { matchLabels: { [INHERIT_LABEL]: 'true' } };
  const home =
    ownNamespace === undefined || ownNamespace === 'kube-system' ? [] : [{ namespace: ownNamespace }];
  return [
    DEFAULT_GATE,
    parsePolicy('PlacementPolicy', 'operator', {
      priority: -1,
      targets: [...home, { namespaceSelector: optedIn }, { podSelector: optedIn, narrowDaemonSets: true }],
    }),
  ];
}
