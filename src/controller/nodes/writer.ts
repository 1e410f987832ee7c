// Carries out one node's plan: the guarded write, and then what is owed to Events, logs and metrics.
import type { Observed } from '../../model/observed.ts';
import { describeChanges, type EventText } from '../../diagnosis/wording/events.ts';
import { hasStatus, unlessMissing } from '../../kube/errors.ts';
import { paths } from '../../kube/paths.ts';
import type { KubeClient } from '../../kube/client.ts';
import { RECORD_ANNOTATION } from '../../policy/names.ts';
import { own, type Taint } from '../../scheduling/objects.ts';
import { formatTaint, sameTaint } from '../../scheduling/taints.ts';
import type { LeaderCache } from '../../state/leader-cache.ts';
import type { RawNode } from '../../state/trim-node.ts';
import type { Change } from '../../model/outcomes.ts';
import type { GateOutcome } from '../../taints/plan-gates.ts';
import type { Plan } from '../../taints/plan.ts';
import type { NodeView } from '../../model/node.ts';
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

interface Planned {
  node: NodeView;
  plan: Plan;
  cluster: Observed;
}

export function tell(
  { events, log, metrics }: LeaderContext,
  { name, uid }: NodeView,
  event: EventText,
): void {
  events.record({ apiVersion: 'v1', kind: 'Node', name, uid }, event);
  metrics.nodeEvents.inc({ reason: event.reason });
  log[event.type === 'Warning' ? 'warn' : 'info']({ node: name, reason: event.reason }, event.message);
}

/** A mutating webhook can undo a write that the API server then reports as made. */
function requireStored(
  { taints, recordText }: Pick<Plan, 'taints' | 'recordText'>,
  { metadata, spec }: RawNode,
): void {
  const missing = taints.find((taint) => !spec?.taints?.some((each) => sameTaint(each, taint)));
  if (missing)
    throw new Error(`a webhook or admission policy removed ${formatTaint(missing)} from the write`);
  if (own(metadata.annotations, RECORD_ANNOTATION) !== recordText)
    throw new Error(`a webhook or admission policy changed ${RECORD_ANNOTATION} in the write`);
}

function requireLifted({ node, plan }: Planned, { spec }: RawNode): void {
  const has = (taints: readonly Taint[], taint: Taint): boolean =>
    taints.some((each) => sameTaint(each, taint));
  const back = spec?.taints?.find((taint) => has(node.taints, taint) && !has(plan.taints, taint));
  if (back) throw new Error(`a webhook or admission policy put ${formatTaint(back)} back into the write`);
}

function report(context: LeaderContext, planned: Planned): void {
  const { metrics, now } = context;
  const { node, plan } = planned;
  metrics.nodeWrites.inc();
  for (const event of describeChanges({ ...planned, now: now() })) tell(context, node, event);
  const hasHappened = (type: Change['type'], { gate }: GateOutcome): boolean =>
    plan.changes.some((change) => change.type === type && 'policy' in change && change.policy === gate.id);
  for (const each of plan.gates.filter((outcome) => hasHappened('gate-timed-out', outcome)))
    metrics.gateTimeouts.inc({ gate: each.gate.name, phase: each.deadline?.phase });
  const opened = plan.waits.filter(({ opens }) => opens);
  for (const { gate, current } of opened)
    metrics.gateWait.observe({ gate: gate.name }, (now() - current.since) / 1000);
  if (opened.length === 0 || !opened.every(({ isReady }) => isReady)) return;
  const couldOpenAt = Math.max(
    ...opened.flatMap(({ settledAt = 0, current }) => [
      settledAt,
      'clock' in current ? current.clock.startedAt : 0,
    ]),
  );
  metrics.openLatency.observe((now() - couldOpenAt) / 1000);
}

/** To be called in the same turn of the event loop as the plan. False when the node has changed or gone since. */
export async function writePlan(
  context: LeaderContext,
  cache: LeaderCache,
  planned: Planned,
): Promise<boolean> {
  const { node, plan } = planned;
  const { name } = node;
  const version = cache.nodes.versionOf(name);
  if (!version) return false;
  cache.budgets.reserve(name, plan.slotsTaken);
  try {
    const written = await unlessMissing(patchTaints(context.client, name, version, plan));
    if (!written) return false;
    cache.nodes.offer(written);
    requireLifted(planned, written);
    requireStored(plan, written);
    report(context, planned);
    return true;
  } catch (error) {
    if (hasStatus(error, 409)) return false;
    if (!hasStatus(error, 400, 401, 403, 422, 429)) cache.budgets.doubt(name, plan.slotsTaken, context.now());
    throw error;
  } finally {
    cache.budgets.release(name);
  }
}
