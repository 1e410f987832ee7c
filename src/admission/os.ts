// A kubelet refuses a pod whose `spec.os` is not its own, so no placement may send it to another OS.
import type { Placement } from '../policy/placement.ts';
import { isSatisfiable } from '../scheduling/satisfiability.ts';
import { OS_LABELS, type PodSpec } from '../scheduling/objects.ts';

export function suitedToOs(
  placement: Placement,
  { os }: PodSpec,
): { placement: Placement; overruled: string[] } {
  const name = os?.name;
  const overruled: string[] = [];
  if (!name) return { placement, overruled };
  const keeps = (what: string, isSuited: boolean): boolean => {
    if (!isSuited)
      overruled.push(`${what} is not inherited: the workload's spec.os is ${JSON.stringify(name)}`);
    return isSuited;
  };
  const selector = Object.entries(placement.nodeSelector ?? {}).filter(([key, value]) =>
    keeps(`nodeSelector ${key}=${value}`, !OS_LABELS.includes(key) || value === name),
  );
  const terms = placement.nodeAffinity;
  const ofOs = Object.fromEntries(OS_LABELS.map((key) => [key, name]));
  const nodeAffinity =
    terms && keeps('node affinity', isSatisfiable({ nodeSelector: ofOs, terms })) ? terms : undefined;
  return { placement: { nodeSelector: Object.fromEntries(selector), nodeAffinity }, overruled };
}
