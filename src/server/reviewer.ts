// Answers one review, and accounts for it. Knows nothing of HTTP.
import type { Logger } from 'pino';
import { ADMITTED_KINDS, mutate } from '../admission/mutate.ts';
import { allow, type Review } from '../admission/review.ts';
import { unchanged, type Mutation, type AdmissionContext } from '../admission/types.ts';
import { MAX_PARTS } from './body.ts';
import type { AdmissionMetrics, Outcome } from './metrics.ts';

export interface ReviewerDependencies {
  /** `prepare` returns a promise, which never rejects, when something must be read before the review can be answered. */
  admission: AdmissionContext & { prepare?(review: Review): Promise<unknown> | undefined };
  /** While true, another release does the patching. */
  isStandingBy?: () => boolean;
  log: Logger;
  metrics: AdmissionMetrics;
}

function outcomeOf({ unreadable, operations }: Mutation): Outcome {
  if (unreadable) return 'unreadable';
  return operations.length > 0 ? 'patched' : 'unchanged';
}

function answerNow(
  review: Review,
  { admission, isStandingBy, log, metrics }: ReviewerDependencies,
  started: number,
): object {
  const { uid, kind, namespace, name, operation } = review;
  let outcome: Outcome = 'error';
  try {
    const mutation = isStandingBy?.() ? unchanged() : mutate(review, admission);
    const answer = allow(uid, mutation);
    outcome = outcomeOf(mutation);

    const counted = new Set<string>();
    for (const { policy, dryRun } of mutation.actions) {
      const id = dryRun ? `${policy} dry` : policy;
      if (!counted.has(id)) metrics.countPatch(policy, String(!!dryRun));
      counted.add(id);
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

export function answerUnparsed(uid: string, { log, metrics }: ReviewerDependencies): object {
  const warnings = [
    `admitted unchanged: the review is over the limit of ${MAX_PARTS} objects, lists and keys`,
  ];
  metrics.countReview('other', 'unreadable');
  log.info({ uid, warnings }, 'unreadable');
  return allow(uid, { ...unchanged(), warnings });
}

export function answerReview(review: Review, dependencies: ReviewerDependencies): object | Promise<object> {
  const started = performance.now();
  const answer = (): object => answerNow(review, dependencies, started);
  return dependencies.admission.prepare?.(review)?.then(answer) ?? answer();
}
