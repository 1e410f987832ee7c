import { Counter, Histogram, type Registry } from 'prom-client';

export type Outcome = 'patched' | 'unchanged' | 'unreadable' | 'error';

/** A counter with two labels that is cheap to raise. prom-client checks and hashes labels on every call, so it is told only at a scrape. */
function hotCounter(registry: Registry, name: string, help: string, labelNames: [string, string]) {
  const pending = new Map<string, Map<string, number>>();
  const counter = new Counter({
    name,
    help,
    labelNames,
    registers: [],
    collect() {
      for (const [first, counts] of pending)
        for (const [second, count] of counts) this.labels(first, second).inc(count);
      pending.clear();
    },
  });
  registry.registerMetric(counter);
  return (first: string, second: string): void => {
    const counts = pending.get(first) ?? new Map<string, number>();
    pending.set(first, counts.set(second, (counts.get(second) ?? 0) + 1));
  };
}

export function admissionMetrics(registry: Registry) {
  const registers = [registry];
  return {
    countReview: hotCounter(
      registry,
      'taintkeeper_admission_reviews_total',
      'Reviews answered. The outcome is patched, unchanged, unreadable or error; all four admit the object.',
      ['kind', 'outcome'],
    ),
    duration: new Histogram({
      name: 'taintkeeper_admission_duration_seconds',
      help: 'Time from a parsed review to its answer.',
      buckets: [0.0001, 0.00025, 0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2],
      registers,
    }),
    countPatch: hotCounter(
      registry,
      'taintkeeper_admission_patches_total',
      'Objects that a policy changed, or that a dry run would have changed.',
      ['policy', 'dry_run'],
    ),
    refused: new Counter({
      name: 'taintkeeper_admission_bad_requests_total',
      help: 'Requests that were not an AdmissionReview, by HTTP status.',
      labelNames: ['code'],
      registers,
    }),
  };
}
export type AdmissionMetrics = ReturnType<typeof admissionMetrics>;
