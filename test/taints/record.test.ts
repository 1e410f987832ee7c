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
  logs: [
    {
      policy: 'StartupGate/a',
      since: 1000,
      ready: { 'ns/agent': 1031 },
      join: { from: 1000, to: 1032, nodeReady: 1012 },
      closed: { from: 5000, to: 5060, ready: { 'ns/agent': 5059 } },
      periods: ['Missed', 'TimedOut', 'OpenedByHand', 'HeldOpen', 'AgentDown'].map((cause) => ({
        cause,
        from: 2000,
        to: 2300,
        agents: { 'ns/agent': { from: 2000, to: 2300 } },
        more: true,
      })),
      dropped: 1500,
    },
  ],
});

test('a version 1 record opens whole, and is written back as it was', () => {
  expect(writeRecord(readRecord(VERSION_1)!)).toBe(VERSION_1);
});
