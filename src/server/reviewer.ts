// Answers one review, and accounts for it. Knows nothing of HTTP.
import type { Logger } from 'pino';
import { ADMITTED_KINDS, mutate } from '../admission/mutate.ts';
import { allow, type Review } from '../admission/review.ts';
import { unchanged, type Mutation, type AdmissionContext } from '../admission/types.ts';
import type { AdmissionMetrics, Outcome } from './metrics.ts';

export interface ReviewerDependencies {
  /** `prepare` returns a promise, which never rejects, when something must be read before the namespace can be answered for. */
  admission: AdmissionContext & { prepare?(namespace: string): Promise<void> | undefined };
  log: Logger;
  metrics: AdmissionMetrics;
}

function outcomeOf({ unreadable, operations }: Mutation): Outcome {
  if (unreadable) return 'unreadable';
  return operations.length > 0 ? 'patched' : 'unchanged';
}

function answerNow(
  review: Review,
  { admission, log, metrics }: ReviewerDependencies,
  started: number,
): object {
  const { uid, kind, namespace, name, operation } = review;
  let outcome: Outcome = 'error';
  try {
    const mutation = mutate(review, admission);
    const answer = allow(uid, mutation);
    outcome = outcomeOf(mutation);

    const { actions } = mutation;
    for (const [index, { policy, dryRun }] of actions.entries()) {
      const isFirst = actions.findIndex((each) => each.policy === policy && each.dryRun === dryRun) === index;
      if (isFirst) metrics.countPatch(policy, String(dryRun));
    }
    // Only names and decisions are logged. The object, with its environment, never is.
    const { auditAnnotations: did, warnings } = answer.response;
    const entry = {
      uid,
      kind,
      namespace,
      object: name,
      operation,
      applied: did?.applied,
      dryRun: did?.['dry-run'],
      warnings,
    };
    log[did || warnings ? 'info' : 'debug'](entry, outcome);
    return answer;
  } catch (error) {
    log.error(
      { uid, kind, namespace, object: name, err: error },
      'admitted unchanged after an internal error',
    );
    return allow(uid, {
      ...unchanged(),
      warnings: ["admitted unchanged after an internal error; see taintkeeper's log"],
    });
  } finally {
    metrics.countReview(ADMITTED_KINDS.includes(kind) ? kind : 'other', outcome);
    metrics.duration.observe((performance.now() - started) / 1000);
  }
}

export function answerReview(review: Review, dependencies: ReviewerDependencies): object | Promise<object> {
  const started = performance.now();
  const answer = (): object => answerNow(review, dependencies, started);
  return dependencies.admission.prepare?.(review.namespace)?.then(answer) ?? answer();
}
