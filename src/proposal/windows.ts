// An agent that selects no OS is scheduled on Windows too, where its Linux image never becomes Ready.
import { UNNAMED } from '../autoscaler/node-pools.ts';
import { someOf } from '../diagnosis/text.ts';
import { lastingTaints } from '../model/known-taints.ts';
import { nameOf, type DaemonSetView } from '../model/view.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { requirementsOfPod, selectsNoOs } from '../scheduling/affinity.ts';
import { daemonObstacle } from '../scheduling/daemon-fit.ts';
import { meetsAll } from '../scheduling/selectors.ts';
import { narrowed, NOT_WINDOWS, type GateDraft } from './draft.ts';
import { agentsOf, ownTaints, selectedBy, setsTaint, type Survey } from './survey.ts';

/** Keeps the gate off Windows nodes if such an agent would run there. Its agents for Windows get a second gate. */
export function splitByOs(draft: GateDraft, survey: Survey, policies: PolicySet): GateDraft[] {
  const { name, spec, notes } = draft;
  const agents = agentsOf(spec, survey);
  const asked = [NOT_WINDOWS, ...agents.flatMap((agent) => requirementsOfPod(agent.spec))];
  const nodes = survey.groups.flatMap((group) =>
    selectedBy(spec, group, asked).map((labels) => ({ name: UNNAMED, labels, group })),
  );
  const linux = nodes.filter(({ labels }) => meetsAll(labels, [NOT_WINDOWS]));
  const windows = nodes.filter(({ labels }) => !meetsAll(labels, [NOT_WINDOWS]));
  // A Windows group that sets the agent's own taint expects the agent, and needs the gate to remove that taint.
  if (windows.some(({ group }) => setsTaint(group, spec.taint?.key))) return [draft];

  const onWindows = agents.filter((agent) =>
    windows.some((node) => !daemonObstacle(agent.spec, node, lastingTaints(ownTaints(node.group), policies))),
  );
  const isForLinux = (agent: DaemonSetView): boolean =>
    selectsNoOs(agent.spec) &&
    (linux.length === 0 || linux.some((node) => !daemonObstacle(agent.spec, node, [])));
  const forLinux = onWindows.filter(isForLinux).map(nameOf);
  if (forLinux.length === 0) return [draft];

  const note = `It leaves out Windows nodes. An agent that selects no OS is assumed to run only on Linux: ${someOf(forLinux)}.`;
  const gate = { ...draft, spec: narrowed(spec, [NOT_WINDOWS]), notes: [...notes, note] };
  const windowsGate: GateDraft = {
    kind: 'StartupGate',
    name: `${name}-windows`,
    spec: narrowed({ ...spec, except: [...(spec.except ?? []), ...forLinux] }, [
      { ...NOT_WINDOWS, operator: 'In' },
    ]),
    notes: [`The gate ${name} for Windows nodes, without the agents that select no OS.`],
  };
  return onWindows.length > forLinux.length ? [gate, windowsGate] : [gate];
}
