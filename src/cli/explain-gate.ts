// `explain gate/NAME`.
import { diffChars } from 'diff';
import { explainGate, type AgentsExplanation, type GateExplanation } from '../diagnosis/gate-explanation.ts';
import { counted, someOf } from '../diagnosis/text.ts';
import { describeMatcher } from '../policy/matcher.ts';
import type { Evidence } from '../policy/startup-gate.ts';
import { UsageError } from '../policy/usage-error.ts';
import { formatSelector } from '../scheduling/selectors.ts';
import { formatTaint } from '../scheduling/taints.ts';
import { readSnapshot } from '../state/read-snapshot.ts';
import { readerFor, type ReportFlags } from './find-cluster.ts';
import { sayGroups } from './nodes-by-cause.ts';
import { say, sayFindings, sayJson, sayTable } from './terminal.ts';

const MAX_DAEMON_SETS = 20;
const MAX_GROUPS = 8;
/** Two letters that are swapped, or one that is wrong, take one removal and one addition. */
const MAX_EDITS = 3;

type Spec = NonNullable<GateExplanation['spec']>;

function noSuchGate(name: string, names: readonly string[]): UsageError {
  const isNear = (other: string): boolean =>
    other.includes(name) || name.includes(other) || !!diffChars(name, other, { maxEditLength: MAX_EDITS });
  const near = names.filter(isNear).map((each) => `gate/${each}`);
  const hint =
    near.length > 0
      ? `Did you mean ${near.slice(0, 3).join(' or ')}?`
      : names.length > 0
        ? `The gates are ${someOf(names, 10)}.`
        : 'The cluster has no gates.';
  return new UsageError(`there is no gate ${name}. ${hint}`);
}

function labelled(label: string, lines: readonly string[]): string[][] {
  return lines.map((line, index) => [index === 0 ? label : '', line]);
}

function agentLines({ matcher, awaited, ignored }: AgentsExplanation): string[] {
  const some = (lines: string[]): string[] => [
    ...lines.slice(0, MAX_DAEMON_SETS),
    ...(lines.length > MAX_DAEMON_SETS ? [`  and ${lines.length - MAX_DAEMON_SETS} more`] : []),
  ];
  return [
    `the DaemonSets of ${matcher}${awaited.length + ignored.length === 0 ? ', but there are none' : ':'}`,
    ...some(
      awaited.map(
        ({ daemonSet, nodes, why }) =>
          `  ${daemonSet} is awaited on ${counted(nodes, 'node')}${why ? `: ${why}` : ''}`,
      ),
    ),
    ...some(ignored.map(({ daemonSet, why }) => `  ${daemonSet} is ignored: ${why}`)),
  ];
}

function describeEvidence({ nodeCondition, csiDriver, draDriver, resource, pod }: Evidence): string {
  if (nodeCondition) return `the Node condition ${nodeCondition.type}=${nodeCondition.status}`;
  if (pod) return `one of the ${describeMatcher(pod)}`;
  if (resource) return `the resource ${resource}`;
  return csiDriver ? `the CSI driver ${csiDriver}` : `the DRA driver ${draDriver}`;
}

const ON_TIMEOUT: Record<Spec['onTimeout'], string> = {
  Remove: 'this gate lets the node open without its agents (onTimeout: Remove)',
  Keep: 'the node stays closed until its agents are Ready (onTimeout: Keep)',
  Replace:
    'the node stays closed; with replaceNodes, a Karpenter node that was never initialised is replaced (onTimeout: Replace)',
};

function specRows({ taints, sharedTaint, agents }: GateExplanation, spec: Spec): string[][] {
  const isExternal = spec.removal === 'External';
  const [first = '', second = ''] = taints.map(formatTaint);
  return [
    ...(spec.dryRun ? [['Dry run', 'the gate changes nothing, and only reports what it would do']] : []),
    ...(spec.holdOpen ? [['Held open', 'the gate closes no node, and removes its taint at once']] : []),
    ...labelled(
      'Taint',
      sharedTaint ? [`the shared taint: ${first} on Karpenter's nodes,`, `${second} on others`] : [first],
    ),
    [
      'Added by',
      spec.taintNewNodes ? 'taintkeeper, as a node registers' : 'someone else, usually the node pool',
    ],
    ['Nodes', (spec.nodeSelector && formatSelector(spec.nodeSelector)) || 'all'],
    ...(spec.after.length > 0 ? [['After', spec.after.map((name) => `gate/${name}`).join(', ')]] : []),
    ...labelled('Awaits', [...agents.flatMap(agentLines), ...spec.waitFor.map(describeEvidence)]),
    [
      'Timeouts',
      `${spec.schedulingTimeout} for the agents' pods to be scheduled, then ${spec.readinessTimeout} to be Ready`,
    ],
    [
      'Then',
      isExternal
        ? 'the node is reported; only the agent removes this taint (removal: External)'
        : ON_TIMEOUT[spec.onTimeout],
    ],
    ...(spec.closeAgain ? [['Closes again', spec.closeAgain.when.join(', ')]] : []),
  ];
}

export function sayGate(explanation: GateExplanation): void {
  const { gate, spec, conditions, nodes, findings } = explanation;
  say(`StartupGate/${gate}`, 'bold');
  // The findings below say all that the message of Degraded does.
  const conditionRows = conditions.map(({ type, status, reason, message }) => [
    type,
    `${status} (${reason})${type === 'Ready' ? `: ${message}` : ''}`,
  ]);
  sayTable(
    [
      ...(spec ? specRows(explanation, spec) : []),
      ...(conditions.length > 0 ? conditionRows : [['Conditions', 'none: no leader has seen this gate']]),
    ],
    '  ',
  );
  say();
  if (spec) {
    if (nodes.length === 0) say('The gate selects no node.');
    sayGroups(nodes, MAX_GROUPS);
    say();
  }
  if (findings.length === 0) say('No problems found.');
  sayFindings(findings);
}

export async function explain(name: string, flags: ReportFlags): Promise<void> {
  const reader = readerFor(flags);
  const gates = (await reader.policies()).filter(({ parsed }) => parsed.kind === 'StartupGate');
  const stored = gates.find(({ parsed }) => parsed.name === name);
  if (!stored)
    throw noSuchGate(
      name,
      gates.map(({ parsed }) => parsed.name),
    );
  const conditions = stored.status.conditions ?? [];
  const explanation = explainGate({ name, conditions }, await readSnapshot(reader));
  if (flags.output === 'json') sayJson(explanation);
  else sayGate(explanation);
}
