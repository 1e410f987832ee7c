import { EventEmitter } from 'node:events';
import { expect, test } from 'vitest';
import { ScopeLoop } from '../../src/controller/scope-loop.ts';
import { ApiError } from '../../src/kube/errors.ts';
import { compile, gate } from '../builders.ts';

const nothing = () => {};

/** Whether a new leader would report on its policies, after every read has failed with this status. */
async function reportsAfter(status) {
  const stop = new AbortController();
  const fail = () => {
    throw new ApiError('no', status);
  };
  const context: any = {
    signal: stop.signal,
    webhookName: 'taintkeeper',
    client: { get: fail, pages: fail },
    state: Object.assign(new EventEmitter(), { policies: compile(gate('g')) }),
    log: { warn: nothing, debug: nothing },
    onWatchError: nothing,
    metrics: { writeErrors: { inc: () => stop.abort() } },
  };
  const loop = new ScopeLoop(context, nothing);
  await loop.run(stop.signal);
  return loop.isCurrent;
}

test.each([0, 403, 429, 500])(
  'no policy is Ready while reading the registration fails with %i',
  async (status) => {
    expect(await reportsAfter(status)).toBe(false);
  },
);
