import { expect, test } from 'vitest';
import { readRecord, writeRecord } from '../../src/model/record.ts';

// This is on users' Nodes. Every later release must read all of it.
const AT = '2030-01-01T00:00:00.000Z';
const VERSION_1 = JSON.stringify({
  version: 1,
  taints: [
    {
      key: 'example.com/gate',
      value: 'wait',
      effect: 'NoSchedule',
      added: false,
      owners: [
        { policy: 'StartupGate/a', held: true },
        { policy: 'StartupGate/b', since: AT, started: AT, scheduled: true, timedOut: true },
      ],
    },
    {
      key: 'foo',
      effect: 'NoExecute',
      added: true,
      owners: [{ policy: 'NodeTaintRule/r', since: AT, sources: ['nfd/n'] }],
    },
    {
      key: 'taintkeeper.dev/remediation',
      effect: 'NoExecute',
      added: true,
      owners: [
        { policy: 'NodeRemediation/a', since: AT, fenced: true },
        { policy: 'NodeRemediation/b', since: AT, returned: true },
      ],
    },
  ],
  rested: [{ policy: 'NodeTaintRule/other', until: AT }],
});

test('a version 1 record opens whole, and is written back as it was', () => {
  expect(writeRecord(readRecord(VERSION_1)!)).toBe(VERSION_1);
});
