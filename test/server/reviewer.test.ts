import pino from 'pino';
import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { readReview } from '../../src/admission/review.ts';
import { admissionMetrics } from '../../src/server/metrics.ts';
import { answerReview } from '../../src/server/reviewer.ts';
import { contextOf } from '../admission/admit.ts';
import { placement, pod, review } from '../builders.ts';

test('an internal error admits the object unchanged, with a warning, a log line and a count', async () => {
  const lines: string[] = [];
  const registry = new Registry();
  const sourceOf = () => {
    throw new Error('broken');
  };
  const answer: any = await answerReview(readReview(review(pod('p'))) as never, {
    admission: { ...contextOf([placement('p')]), sourceOf },
    log: pino({}, { write: (line) => lines.push(line) }),
    metrics: admissionMetrics(registry),
  });
  expect(answer.response).toEqual({
    uid: 'uid-1',
    allowed: true,
    warnings: [expect.stringContaining('internal error')],
  });
  expect(lines).toEqual([expect.stringContaining('broken')]);
  expect(await registry.metrics()).toContain('reviews_total{kind="Pod",outcome="error"} 1');
});
