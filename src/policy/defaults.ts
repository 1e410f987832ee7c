import { INHERIT_LABEL } from './names.ts';
import { parsePolicy, type ParsedPolicy } from './parse.ts';
import { presetPolicy } from './presets.ts';

/** The policies in force with no configuration. The chart renders the same two, which a test checks. */
export function defaultPolicies(ownNamespace: string | undefined): ParsedPolicy[] {
  const optedIn = { matchLabels: { [INHERIT_LABEL]: 'true' } };
  const home =
    ownNamespace === undefined || ownNamespace === 'kube-system' ? [] : [{ namespace: ownNamespace }];
  return [
    parsePolicy('StartupGate', 'datadog', presetPolicy('datadog').spec),
    parsePolicy('PlacementPolicy', 'operator', {
      priority: -1,
      targets: [...home, { namespaceSelector: optedIn }, { podSelector: optedIn, narrowDaemonSets: true }],
    }),
  ];
}
