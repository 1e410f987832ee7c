// Picks what a policy's status should say.
import type { Report } from '../diagnosis/conditions.ts';
import { drained, succeeded } from '../diagnosis/drained.ts';
import type { Finding, InstallationFinding } from '../diagnosis/findings.ts';
import { invalidity, unknownFields, type GateSetting } from '../diagnosis/policies.ts';
import { gateReport, placementReport, remediationReport, ruleReport } from '../diagnosis/reports.ts';
import { diagnoseRules } from '../diagnosis/rules.ts';
import { describe } from '../diagnosis/wording/table.ts';
import type { WatchHealth } from '../kube/watch-health.ts';
import { KIND_NAMES, KINDS } from '../policy/kinds.ts';
import { isValid } from '../policy/parse.ts';
import { setOf } from '../policy/policy-set.ts';
import { readsNodeFeatures } from '../policy/rule-set.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import type { LeaderCache } from '../state/leader-cache.ts';
import { toRemediation } from '../state/remediation-list.ts';
import { conditionIn, type StoredPolicy } from '../state/stored-policy.ts';
import { causeOf } from './context.ts';
import type { EvictionLoop } from './eviction-loop.ts';
import type { Remediation } from '../model/view.ts';
import type { NodeLoop } from './nodes/loop.ts';
import type { RepairLoop } from './repair-loop.ts';
import type { ScopeLoop } from './scope-loop.ts';

export interface Loops {
  state: ClusterState;
  cache: LeaderCache;
  evictions: EvictionLoop;
  nodes: NodeLoop;
  repair: RepairLoop;
  scope: ScopeLoop;
  health: WatchHealth;
}

/** Another project's CRD may well be missing. A rule that needs it says so itself. */
export function watchFindings({ faults }: WatchHealth): InstallationFinding[] {
  const byResource = new Map(faults.map((fault) => [fault.resource, fault]));
  return [...byResource.values()].flatMap(({ resource, cause, isMissing }): InstallationFinding[] => {
    if (!isMissing) return [{ type: 'watch-failing', resource, cause: causeOf(cause) }];
    if (resource === 'resourceslices') return [{ type: 'dra-not-served' }];
    return KIND_NAMES.some((kind) => KINDS[kind].plural === resource)
      ? [{ type: 'crd-missing', resource }]
      : [];
  });
}

export function gateSetting({ cache, nodes }: Loops): GateSetting {
  return {
    cluster: nodes.view(),
    isOnSomeNode: (key) => cache.byTaintKey.get(key).size > 0,
  };
}

function drainReport(
  request: Remediation,
  { status }: StoredPolicy,
  { cache, nodes, evictions }: Loops,
): Report {
  const { id, nodeName, spec } = request;
  const [node, { pods }] = [cache.node(nodeName), cache.drains.contentsOf(nodeName)];
  const report = remediationReport(request, node, nodes.index);
  const progress = drained(
    request,
    node,
    { pods, states: nodes.index.on(nodeName) },
    conditionIn(status, 'Drained'),
  );
  const isDraining = spec.effect === 'NoExecute' && nodes.index.count(id, 'tainted') > 0;
  return {
    ...report,
    drained: progress,
    succeeded: succeeded(request, node, { ready: report.ready, drained: progress }),
    fields: {
      ...report.fields,
      ...(isDraining && {
        podsLeft: pods?.length ?? status.podsLeft,
        evictionRefusal: evictions.refusalOn(nodeName),
      }),
    },
  };
}

/** Undefined until the counts are whole, so that a new leader does not report an empty cluster. */
function ownReport(policy: StoredPolicy, loops: Loops): Report | undefined {
  const { state, nodes, scope } = loops;
  const invalid = invalidity(policy.id, state.policies);
  if (invalid) {
    const ready = { status: false, reason: describe(invalid).reason, message: invalid.problem };
    return {
      ready,
      succeeded: policy.parsed.kind === 'NodeRemediation' ? ready : undefined,
      fields: policy.status,
    };
  }
  // A remediation picks no pods.
  if (policy.parsed.kind !== 'NodeRemediation' && !scope.isCurrent) return undefined;
  const policies = setOf(policy.id, state.policies);
  const isIt = ({ id }: { id: string }): boolean => id === policy.id;
  const placement = policies.placements.find(isIt);
  if (placement) {
    const isPresent = state.sources.isPresent(placement);
    return isPresent === undefined
      ? undefined
      : placementReport(placement, state.sourceOf(placement), isPresent, policies, state.namespaces);
  }
  const request = toRemediation(policy);
  // This status pins the node, which the taint waits for, so it does not wait for the other nodes in turn.
  if (request && nodes.hasPlanned(request.nodeName)) return drainReport(request, policy, loops);
  const rule = policies.rules.find(isIt);
  if (!nodes.isCurrent({ withFeatures: readsNodeFeatures(rule?.features ?? []) })) return undefined;
  const gate = policies.gates.find(isIt);
  if (gate) return gateReport(gate, gateSetting(loops), nodes.index);
  return rule && ruleReport(rule, nodes.view(), nodes.index);
}

/** For counts that cannot be made, because a watch has never worked. */
function lastReport({ status }: StoredPolicy): Report {
  const {
    reason = 'Pending',
    message = 'The cluster is being read.',
    status: holds,
  } = conditionIn(status, 'Ready') ?? {};
  return { ready: { status: holds === 'True', reason, message }, fields: status };
}

function awaitsDraDriver({ parsed }: StoredPolicy): boolean {
  return (
    isValid(parsed) && parsed.kind === 'StartupGate' && parsed.spec.waitFor.some((each) => each.draDriver)
  );
}

export function reportFor(policy: StoredPolicy, loops: Loops): Report | undefined {
  const watches = watchFindings(loops.health);
  const report =
    ownReport(policy, loops) ??
    (watches.some(({ type }) => type === 'watch-failing') ? lastReport(policy) : undefined);
  const first: Finding[] = [
    ...watches.filter(({ type }) => type !== 'dra-not-served' || awaitsDraDriver(policy)),
    ...unknownFields(policy.id, loops.state.policies),
    ...diagnoseRules(loops.nodes.view(), policy.id),
    ...loops.repair.findings.filter((each) => each.policy === policy.id),
  ];
  if (!report) return undefined;
  const notSelected = loops.scope.findings.find((each) => each.policy === policy.id);
  return {
    ...report,
    ready: notSelected ? { ...describe(notSelected), status: false } : report.ready,
    problems: [...first.map(describe), ...(report.problems ?? [])],
  };
}
