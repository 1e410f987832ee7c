// The DaemonSets that the user chose with --agent, --all and --skip, and those that no gate awaits.
import { noSuchDaemonSet, shellCommand, someOf } from '../diagnosis/text.ts';
import { nameOf, type DaemonSetView } from '../model/view.ts';
import { SHARED_TAINTS } from '../policy/shared-taint.ts';
import { UsageError } from '../policy/usage-error.ts';
import { daemonTolerations } from '../scheduling/daemon-fit.ts';
import { formatSelector } from '../scheduling/selectors.ts';
import { firstUntolerated } from '../scheduling/tolerations.ts';
import { inNamespaces, type Drafted, type GateDraft, type GateSpec, type OtherGate } from './draft.ts';
import { agentsOf, type Survey } from './survey.ts';

/** DaemonSets are given as `namespace/name`. */
export interface Choice {
  agent?: readonly string[];
  all?: boolean;
  skip?: readonly string[];
}

export function checkChoice(
  { agent = [], skip = [] }: Choice,
  { daemonSets, hooks, inventory }: Survey,
): void {
  const names = daemonSets.map(nameOf);
  const check = (flag: string, name: string): void => {
    if (names.includes(name)) return;
    if (inventory.deployments.some(({ metadata }) => nameOf(metadata) === name))
      throw new UsageError(`${flag}: ${name} is a Deployment, and a gate waits only for DaemonSets`);
    throw new UsageError(`${flag}: ${noSuchDaemonSet(name, names)}`);
  };
  for (const name of skip) check('--skip', name);
  for (const name of agent) {
    check('--agent', name);
    if (skip.includes(name)) throw new UsageError(`${name} is given to both --agent and --skip`);
    if (hooks.includes(name))
      throw new UsageError(`--agent: ${name} is a Helm hook, which Helm removes again`);
  }
}

/** A gate's labels may also pick DaemonSets that are to be left out. */
export function excepting(draft: GateDraft, names: readonly string[], survey: Survey): GateDraft {
  const picked = agentsOf(draft.spec, survey).map(nameOf);
  const except = [...(draft.spec.except ?? []), ...picked.filter((name) => names.includes(name))];
  return except.length > 0 ? { ...draft, spec: { ...draft.spec, except } } : draft;
}

function gateAwaiting(daemonSet: DaemonSetView, gates: readonly OtherGate[], survey: Survey) {
  return gates.find(({ spec }) => agentsOf(spec, survey).includes(daemonSet));
}

/** Why a gate that names a DaemonSet may still let nodes open without it. */
function limitsOf({ name, spec: { dryRun, nodeSelector, except = [] } }: OtherGate): string[] {
  const limits = [
    ...(dryRun ? ['is a dry run'] : []),
    ...(nodeSelector ? [`waits only on the nodes with ${formatSelector(nodeSelector)}`] : []),
    ...(except.length > 0 ? [`leaves out ${someOf(except)}`] : []),
  ];
  return limits.length > 0
    ? [`StartupGate/${name} ${limits.join(', and ')}. Edit that gate to change this.`]
    : [];
}

export function namedAgents(
  { agent = [] }: Choice,
  survey: Survey,
  gates: readonly OtherGate[],
): Drafted<GateDraft> {
  const result: Drafted<GateDraft> = { drafts: [], notes: [] };
  for (const daemonSet of survey.daemonSets.filter((each) => agent.includes(nameOf(each)))) {
    const awaiting = gateAwaiting(daemonSet, [...gates, ...result.drafts], survey);
    if (awaiting)
      result.notes.push(
        `StartupGate/${awaiting.name} waits for ${nameOf(daemonSet)}, so no other gate is proposed.`,
        ...limitsOf(awaiting),
      );
    else
      result.drafts.push({
        kind: 'StartupGate',
        name: daemonSet.name,
        spec: { agents: [daemonSet.pods], taintNewNodes: true },
        notes: [`For ${nameOf(daemonSet)}, on the shared taint.`],
      });
  }
  return result;
}

/** It lacks the toleration and is not given it, so a gate would wait for it in vain. */
function cannotPass({ isIgnored, refusesRepair, spec }: DaemonSetView): boolean {
  return !!(isIgnored || refusesRepair) && !!firstUntolerated(daemonTolerations(spec), SHARED_TAINTS);
}

/** `tolerate` is what the agents need besides each other. */
export function allAgents(
  { agent = [] }: Choice,
  survey: Survey,
  existing: readonly OtherGate[],
  tolerate: NonNullable<GateSpec['tolerate']>,
): Drafted<GateDraft> {
  const broad = existing.flatMap(({ spec }) => spec.agents ?? []).filter((each) => !each.podSelector);
  const covered = agentsOf({ agents: broad }, survey);
  const candidates = survey.daemonSets.filter((each) => !covered.includes(each));
  const stuck = candidates.filter((each) => cannotPass(each) && !agent.includes(nameOf(each))).map(nameOf);
  const awaited = candidates.map(nameOf).filter((name) => !stuck.includes(name));
  const limits = existing
    .filter(({ spec }) => spec.agents?.some((each) => broad.includes(each)))
    .flatMap(limitsOf);
  if (awaited.length === 0)
    return { drafts: [], notes: ['--all found no further DaemonSet to wait for.', ...limits] };

  const namespaces = [...new Set(candidates.map(({ namespace }) => namespace))].toSorted();
  const notes = [
    `For every DaemonSet in ${namespaces.join(', ')}, later ones too. Whoever can edit a DaemonSet in these namespaces can hold new nodes until the gate times out.`,
    `Today it waits for ${awaited.join(', ')}, each on the nodes that it runs on.`,
  ];
  if (stuck.length > 0)
    notes.push(
      `It leaves out the DaemonSets that do not tolerate the shared taint and may not be repaired: ${stuck.join(', ')}.`,
    );
  if (tolerate.length > 0) notes.push('tolerate lets through the pods that known agents depend on.');
  // One entry for them all, since every entry must have a pod on every node.
  const spec = {
    agents: [{ namespaceSelector: inNamespaces(namespaces) }],
    ...(stuck.length > 0 && { except: stuck }),
    ...(tolerate.length > 0 && { tolerate }),
    taintNewNodes: true,
  };
  return { drafts: [{ kind: 'StartupGate', name: 'all-agents', spec, notes }], notes: limits };
}

/** The flag that would gate each DaemonSet that no gate awaits. */
export function ungated({ skip = [] }: Choice, survey: Survey, gates: readonly OtherGate[]): string[] {
  const awaited = new Set(gates.flatMap(({ spec }) => agentsOf(spec, survey)));
  return survey.daemonSets
    .filter((each) => !awaited.has(each))
    .map(nameOf)
    .filter((name) => !survey.hooks.includes(name))
    .toSorted()
    .map((name) => shellCommand('--agent', name) + (skip.includes(name) ? ' (in place of --skip)' : ''));
}
