import { afterEach, expect, test, vi } from 'vitest';
import { moveLeaseRecords } from '../../src/controller/move-lease-records.ts';
import { ABANDONED_ANNOTATION, RECORD_ANNOTATION, RECORDS_ANNOTATION } from '../../src/policy/names.ts';
import { taint } from '../builders.ts';

const OURS = taint('ours=1:NoSchedule');
const text = JSON.stringify({
  version: 1,
  taints: [{ ...OURS, added: true, owners: [{ policy: 'NodeTaintRule/r' }] }],
});

afterEach(() => void vi.restoreAllMocks());

/** Each answer comes after any deadline has passed, and the first `failures` writes to the Node fail. */
async function moveSlowly(failures: number) {
  vi.spyOn(AbortSignal, 'timeout').mockReturnValue(AbortSignal.abort());
  const metadata = { name: 'n', uid: 'uid', creationTimestamp: '2030-01-01T00:00:00Z', annotations: {} };
  const node = { metadata, spec: { taints: [OURS] } };
  const annotations = { [RECORDS_ANNOTATION]: JSON.stringify([['uid', { text, cause: 'Too long' }]]) };
  const lease: any = { metadata: { namespace: 'ns', name: 'lease', annotations } };
  const client = {
    list: async (_path, _options, keep) => [keep(node)],
    get: async (_path, { signal }) => signal.throwIfAborted() ?? node,
    async patch(path, _type, body) {
      const target = path.includes('/nodes/') ? node : lease;
      if (target === node && failures-- > 0) throw new Error('timed out');
      Object.assign(target.metadata.annotations, body.metadata.annotations);
      return target;
    },
  };
  const context: any = {
    client,
    signal: new AbortController().signal,
    events: { record() {} },
    metrics: { nodeEvents: { inc() {} } },
    log: { warn() {} },
  };
  await moveLeaseRecords(context, lease);
  return { record: metadata.annotations[RECORD_ANNOTATION], abandoned: annotations[ABANDONED_ANNOTATION] };
}

test.each([0, 1])('a slow API server that fails %i writes costs no Node its record', async (failures) => {
  expect(await moveSlowly(failures)).toEqual({ record: text, abandoned: null });
});

test('a Node that never takes its record is given up, so that gates can open', async () => {
  expect(await moveSlowly(Infinity)).toEqual({
    record: undefined,
    abandoned: expect.stringContaining('ours'),
  });
});
