import { policyId } from './kinds.ts';
import { INHERIT_LABEL } from './names.ts';
import { parsePolicy, type ParsedPolicy } from './parse.ts';
import { presetPolicy } from './presets.ts';

export const DEFAULT_GATE = parsePolicy('StartupGate', 'datadog', presetPolicy('datadog').spec);

export function isDefaultGate(policy: Pick<ParsedPolicy, 'kind' | 'name'>): boolean {
  return policyId(policy) === policyId(DEFAULT_GATE);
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
