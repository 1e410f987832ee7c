// No series is labelled by node, so their number does not grow with the cluster.
import { Counter, Gauge, Histogram, type Registry } from 'prom-client';

export type Sample = [labels: Record<string, string>, value: number];

/** What the leader is asked at each scrape. The other replicas report none of it. */
export interface LeaderGauges {
  gateNodes(): Sample[];
  ruleNodes(): Sample[];
  remediations(): Sample[];
  oldestRemediation(): Sample[];
  policyReady(): Sample[];
  problems(): Sample[];
  /** Adds the seconds that have passed to their counter. */
  countUncovered(): void;
}

/** Whoever may create a DaemonSet in a gated namespace chooses its name, so the names must run out. */
const MAX_AGENT_LABELS = 50;

function agentReadyObserver(registry: Registry): (agent: string, seconds: number) => void {
  const histogram = new Histogram({
    name: 'taintkeeper_agent_ready_seconds',
    help: `Time from a Node's creation until a gated DaemonSet was first Ready there. Agents after the first ${MAX_AGENT_LABELS} count as other.`,
    labelNames: ['agent'],
    buckets: [5, 10, 20, 30, 45, 60, 90, 120, 300, 600, 1800],
    registers: [registry],
  });
  const named = new Set<string>();
  return (agent, seconds) => {
    if (named.size < MAX_AGENT_LABELS) named.add(agent);
    histogram.observe({ agent: named.has(agent) ? agent : 'other' }, seconds);
  };
}

export function controllerMetrics(registry: Registry) {
  const registers = [registry];
  const source: { gauges?: LeaderGauges; stalledSeconds?: () => number } = {};
  const counted = (
    question: Exclude<keyof LeaderGauges, 'countUncovered'>,
    name: string,
    help: string,
    labelNames: string[],
  ): Gauge =>
    new Gauge({
      name,
      help,
      labelNames,
      registers,
      collect() {
        this.reset();
        for (const [labels, value] of source.gauges?.[question]() ?? []) this.set(labels, value);
      },
    });
  const counter = (name: string, help: string, labelNames: string[] = []): Counter =>
    new Counter({ name, help, labelNames, registers });

  counted(
    'gateNodes',
    'taintkeeper_gate_nodes',
    'Nodes that are waiting, timed_out, stranded, skipped or uncovered, as in the status.',
    ['gate', 'state'],
  );
  counted(
    'ruleNodes',
    'taintkeeper_rule_nodes',
    'Nodes that are matched, tainted, waiting, unknown or in_conflict.',
    ['rule', 'state'],
  );
  counted('remediations', 'taintkeeper_remediations', 'NodeRemediations that are active, waiting or idle.', [
    'state',
  ]);
  counted(
    'oldestRemediation',
    'taintkeeper_remediation_oldest_age_seconds',
    'Age of the oldest active NodeRemediation.',
    [],
  );
  counted(
    'policyReady',
    'taintkeeper_policy_ready',
    'Whether a policy, other than a NodeRemediation, is Ready.',
    ['policy'],
  );
  counted(
    'problems',
    'taintkeeper_problems',
    'Problems that the leader sees now, by the reason in the status.',
    ['reason'],
  );
  return {
    source,
    leader: new Gauge({
      name: 'taintkeeper_leader',
      help: '1 on the replica that holds the lease.',
      registers,
    }),
    stalled: new Gauge({
      name: 'taintkeeper_leader_stalled_seconds',
      help: 'How long the leader has been unable to read the cluster. It is 0 for the first 30 seconds.',
      registers,
      collect() {
        this.set(source.stalledSeconds?.() ?? 0);
      },
    }),
    writeErrors: counter(
      'taintkeeper_write_errors_total',
      'Writes that failed. A conflict that a retry resolved does not count.',
      ['loop'],
    ),
    nodePlans: counter('taintkeeper_node_plans_total', 'Times that a node was looked at.'),
    nodeWrites: counter('taintkeeper_node_writes_total', 'Writes to Nodes.'),
    nodeEvents: counter(
      'taintkeeper_node_events_total',
      'Changes and timeouts, by the reason of their Event.',
      ['reason'],
    ),
    gateTimeouts: counter(
      'taintkeeper_gate_timeouts_total',
      'Timeouts, in the phase scheduling or readiness.',
      ['gate', 'phase'],
    ),
    replacements: counter('taintkeeper_node_replacements_total', 'Nodes deleted by `onTimeout: Replace`.', [
      'gate',
    ]),
    repairs: counter(
      'taintkeeper_repairs_total',
      'DaemonSet repairs. The outcome is repaired, not-taken or reverted.',
      ['outcome'],
    ),
    gateWait: new Histogram({
      name: 'taintkeeper_gate_wait_seconds',
      help: 'How long a node was closed.',
      labelNames: ['gate'],
      buckets: [1, 5, 10, 20, 30, 60, 120, 300, 600, 900, 1800],
      registers,
    }),
    observeAgentReady: agentReadyObserver(registry),
    uncoveredSeconds: new Counter({
      name: 'taintkeeper_uncovered_seconds_total',
      help: "Time that nodes were open without a gate's agents, summed over the nodes. Healthy rollouts do not count.",
      labelNames: ['gate'],
      registers,
      collect: () => source.gauges?.countUncovered(),
    }),
    openLatency: new Histogram({
      name: 'taintkeeper_gate_open_latency_seconds',
      help: 'How long taintkeeper took to remove the taint once a node could open.',
      buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10],
      registers,
    }),
  };
}
export type ControllerMetrics = ReturnType<typeof controllerMetrics>;
