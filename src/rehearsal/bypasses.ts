// The workloads that can start on a closed node, although its gate does not await them.
import { EVERYTHING } from '../model/daemon-sets.ts';
import { nameOf } from '../model/view.ts';
import { agentDaemonSets } from '../policy/agents.ts';
import { isTaintOf } from '../policy/gate-order.ts';
import { daemonTolerations } from '../scheduling/daemon-fit.ts';
import { compareText, type PodSpec, type Taint, type Toleration } from '../scheduling/objects.ts';
import { obstacleTo } from '../scheduling/obstacles.ts';
import { tolerates } from '../scheduling/tolerations.ts';
import { admittedSpec, type ClusterModel } from './cluster-model.ts';
import type { Join } from './join.ts';

export interface Bypass {
  kind: 'DaemonSet' | 'Deployment';
  name: string;
  gates: string[];
  why: 'other-agent' | 'tolerates-all' | 'tolerates-key' | 'granted';
}

interface Workload extends Pick<Bypass, 'kind' | 'name'> {
  /** As its pods get it. */
  spec: PodSpec;
  /** As its manifest has them. */
  written: readonly Toleration[];
}

function workloadsIn(model: ClusterModel): Workload[] {
  const repaired = new Map(model.repairs.map((each) => [each.daemonSet.uid, each.repaired]));
  return [
    ...model.daemonSets(EVERYTHING).map((each): Workload => {
      const { spec } = repaired.get(each.uid) ?? each;
      return {
        kind: 'DaemonSet',
        name: nameOf(each),
        spec: { ...spec, tolerations: daemonTolerations(spec) },
        written: each.spec.tolerations ?? [],
      };
    }),
    ...model.deployments
      .filter((each) => !model.own || nameOf(each) !== nameOf(model.own))
      .map((each): Workload => ({
        kind: 'Deployment',
        name: nameOf(each),
        spec: admittedSpec(each, model),
        written: each.pod.spec.tolerations ?? [],
      })),
  ];
}

function howItPasses({ written }: Workload, taint: Taint): Bypass['why'] {
  const serving = written.filter((each) => tolerates(each, taint));
  if (serving.length === 0) return 'granted';
  return serving.some(({ key }) => !key) ? 'tolerates-all' : 'tolerates-key';
}

export function bypassesIn(joins: readonly Join[], model: ClusterModel): Bypass[] {
  const agents = new Map(
    model.policies.gates.map((gate) => [gate, new Set(agentDaemonSets(gate, model).map(nameOf))]),
  );
  const closures = joins.flatMap(({ waits, startupTaints, newNode, state: { node } }) =>
    [...waits.keys()].flatMap((gate) =>
      startupTaints
        .filter((taint) => taint.effect !== 'PreferNoSchedule' && isTaintOf(gate, taint))
        .map((taint) => ({ gate, taint, node, taints: [taint, ...newNode.taints] })),
    ),
  );
  return workloadsIn(model)
    .flatMap((workload): Bypass[] => {
      const { kind, name, spec } = workload;
      const isAmong = (names?: Set<string>): boolean => kind === 'DaemonSet' && !!names?.has(name);
      const passed = closures.filter(
        ({ gate, node, taints }) => !isAmong(agents.get(gate)) && !obstacleTo(spec, node, taints),
      );
      const isOtherAgent = [...agents.values()].some(isAmong);
      const ways = passed.map(({ gate, taint }) => ({
        gate,
        why: isOtherAgent ? ('other-agent' as const) : howItPasses(workload, taint),
      }));
      return [...new Set(ways.map(({ why }) => why))].map((why) => {
        const gates = ways.filter((way) => way.why === why).map(({ gate }) => gate.name);
        return { kind, name, gates: [...new Set(gates)].toSorted(compareText), why };
      });
    })
    .toSorted((a, b) => compareText(a.name, b.name));
}
