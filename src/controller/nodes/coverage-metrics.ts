// What `audit` reads from a Node, as metrics that outlast the Node.
import { unready } from '../../gates/checks/check.ts';
import { lacksAgents } from '../../gates/state.ts';
import type { NodeView } from '../../model/node.ts';
import type { GateLog } from '../../model/record.ts';
import type { Time } from '../../model/time.ts';
import type { Plan } from '../../taints/plan.ts';
import type { ControllerMetrics } from '../metrics.ts';

function firstReadyIn(logs: readonly GateLog[] = []): Map<string, number> {
  return new Map(logs.flatMap(({ ready = {} }) => Object.entries(ready)));
}

/**
 * A leader counts only the time that passes in its own term. The time before a period was recorded is counted with the
 * write that records it, which happens once.
 */
export class CoverageMetrics {
  /** By node: the gates whose agents it lacks, and up to when that has been counted. */
  readonly #uncovered = new Map<string, { gates: string[]; countedTo: Time }>();

  constructor(private readonly metrics: Pick<ControllerMetrics, 'uncoveredSeconds' | 'observeAgentReady'>) {}

  /** With no plan, the node has gone or is down. */
  planned(name: string, plan: Plan | undefined, now: Time): void {
    this.#count(name, now);
    const gates = (plan?.gates ?? [])
      .filter(({ previous, current }) => lacksAgents(previous) && lacksAgents(current))
      .filter(({ checks }) => unready(checks).length > 0)
      .map(({ gate }) => gate.name);
    if (gates.length > 0) this.#uncovered.set(name, { gates, countedTo: now });
    else this.#uncovered.delete(name);
  }

  written({ record, createdAt }: NodeView, { gates, logs }: Plan, now: Time): void {
    const known = firstReadyIn(record?.logs);
    for (const [agent, at] of firstReadyIn(logs))
      if (!known.has(agent)) this.metrics.observeAgentReady(agent, Math.max(0, at - createdAt / 1000));

    for (const { gate, previous } of gates) {
      const [stored, log] = [record?.logs, logs].map((each) =>
        each?.find(({ policy }) => policy === gate.id),
      );
      const from = log?.periods?.at(-1)?.from;
      if (!log || from === undefined || from === stored?.periods?.at(-1)?.from || lacksAgents(previous))
        continue;
      // The agent may have failed long before the gate existed.
      this.#add(gate.name, now - Math.max(from, log.since) * 1000);
    }
  }

  /** Brings the counter up to the present. Each gate starts at 0, or Prometheus would miss its first increase. */
  flush(gates: readonly { name: string }[], now: Time): void {
    for (const { name } of gates) this.#add(name, 0);
    for (const name of this.#uncovered.keys()) this.#count(name, now);
  }

  #count(name: string, now: Time): void {
    const node = this.#uncovered.get(name);
    if (!node) return;
    for (const gate of node.gates) this.#add(gate, now - node.countedTo);
    node.countedTo = now;
  }

  #add(gate: string, ms: number): void {
    this.metrics.uncoveredSeconds.inc({ gate }, Math.max(0, ms) / 1000);
  }
}
