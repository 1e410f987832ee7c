// Carries out one node's plan: the guarded write, and then what is owed to Events, logs and metrics.
import { hasStatus, unlessMissing } from '../../kube/errors.ts';
import { paths } from '../../kube/paths.ts';
import type { KubeClient } from '../../kube/client.ts';
import { RECORD_ANNOTATION } from '../../policy/names.ts';
import type { LeaderCache } from '../../state/leader-cache.ts';
import type { RawNode } from '../../state/trim-node.ts';
import { clockStart } from '../../taints/gate-verdict.ts';
import type { Plan } from '../../taints/plan.ts';
import type { NodeView } from '../../taints/cluster-view.ts';
import type { LeaderContext } from '../context.ts';

/** Every write replaces the whole list of taints, so it is made only against the version that was planned on. */
export function patchTaints(
  client: KubeClient,
  name: string,
  resourceVersion: string,
  { taints, recordText }: Pick<Plan, 'taints' | 'recordText'>,
): Promise<RawNode> {
  return client.patch<RawNode>(paths.nodes({ name }), 'merge', {
    metadata: { resourceVersion, annotations: { [RECORD_ANNOTATION]: recordText ?? null } },
    spec: { taints },
  });
}

function report({ events, log, metrics, now }: LeaderContext, { name, uid }: NodeView, plan: Plan): void {
  metrics.nodeWrites.inc();
  for (const event of plan.events) {
    events.record({ apiVersion: 'v1', kind: 'Node', name, uid }, event);
    metrics.nodeEvents.inc({ reason: event.reason });
    log[event.type === 'Warning' ? 'warn' : 'info']({ node: name, reason: event.reason }, event.message);
  }
  for (const { gate, opens, timesOut, closedAt, deadline } of plan.gates) {
    if (timesOut) metrics.gateTimeouts.inc({ gate: gate.name, phase: deadline?.phase });
    if (opens) metrics.gateWait.observe({ gate: gate.name }, (now() - closedAt) / 1000);
  }
  const opened = plan.gates.filter(({ opens }) => opens);
  if (opened.length === 0 || !opened.every(({ isReady }) => isReady)) return;
  const couldOpenAt = Math.max(...opened.flatMap((each) => [each.settledAt ?? 0, clockStart(each)]));
  metrics.openLatency.observe((now() - couldOpenAt) / 1000);
}

/** To be called in the same turn of the event loop as the plan. False when the node has changed or gone since. */
export async function writePlan(
  context: LeaderContext,
  cache: LeaderCache,
  node: NodeView,
  plan: Plan,
): Promise<boolean> {
  const { name } = node;
  const version = cache.nodes.versionOf(name);
  if (!version) return false;
  cache.budgets.reserve(name, plan.slotsTaken);
  try {
    const written = await unlessMissing(patchTaints(context.client, name, version, plan));
    if (!written) return false;
    cache.nodes.offer(written);
    report(context, node, plan);
    return true;
  } catch (error) {
    if (hasStatus(error, 409)) return false;
    if (!hasStatus(error, 400, 401, 403, 422, 429)) cache.budgets.doubt(name, plan.slotsTaken, context.now());
    throw error;
  } finally {
    cache.budgets.release(name);
  }
}
