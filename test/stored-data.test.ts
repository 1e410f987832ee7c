// What earlier releases left in users' clusters opens whole.
import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { withoutInherited } from '../src/admission/inherited-note.ts';
import { readRecord, writeRecord } from '../src/model/record.ts';
import { KINDS, type Kind } from '../src/policy/kinds.ts';
import {
  ownedOnLease,
  readKnownGates,
  readLeaderFindings,
  readLeaseRecords,
  readSettings,
} from '../src/state/published.ts';
import { toStoredPolicy } from '../src/state/stored-policy.ts';
import { trimNode } from '../src/state/trim-node.ts';
import { readGateState, writeGateState } from '../src/taints/gate-record.ts';
import { verifies } from '../src/tls/pem.ts';
import { bundleOf } from '../src/tls/rotation.ts';
import { readAuthority, writeAuthority } from '../src/tls/secret-format.ts';
import { requirement, taint } from './builders.ts';

const FOLDER = 'test/fixtures/stored';
const RELEASES = readdirSync(FOLDER).filter((name) => name !== 'README.md');
const stored = (release, name) => JSON.parse(readFileSync(`${FOLDER}/${release}/${name}.json`, 'utf8'));
const annotationOf = (lease, name) => JSON.parse(lease.metadata.annotations[`taintkeeper.dev/${name}`]);

describe.each(RELEASES)('from %s', (release) => {
  test.each([...new Set<Kind>(stored(release, 'policies').map(({ kind }) => kind))])(
    'each %s is valid, and keeps every field of its spec and its status',
    (kind) => {
      for (const raw of stored(release, 'policies').filter((each) => each.kind === kind)) {
        const { parsed } = toStoredPolicy(kind, raw);
        expect(parsed).toMatchObject({ spec: raw.spec });
        expect(parsed).not.toHaveProperty('ignoredFields');
        expect(KINDS[kind].status.parse(raw.status)).toMatchObject(raw.status);
      }
    },
  );

  test.each(Object.entries<any>(stored(release, 'node-records')))(
    "a Node's record is written back as it was: %s",
    (_, { record }) => {
      expect(writeRecord(readRecord(record)!)).toBe(record);
    },
  );

  test.each(Object.entries<any>(stored(release, 'node-records')))(
    "each gate's state is read from a Node's record with no clock restarted, and with nothing lost: %s",
    (_, { record: text, taints }) => {
      const record = readRecord(text)!;
      const node: any = { record, taints: taints.map(taint) };
      const owners = record.taints.flatMap((entry) => entry.owners.map((owner) => ({ entry, owner })));
      const roundTrip = (id, spec) => {
        const gate: any = { id, spec };
        return writeGateState(gate, readGateState(gate, node, Date.parse('2040-01-01')));
      };
      const gates = owners.filter(({ owner }) => owner.policy.startsWith('StartupGate/') && owner.since);
      const written = gates.map(
        ({ entry, owner }) =>
          roundTrip(owner.policy, { taint: entry, removal: owner.external ? 'External' : 'WhenReady' }).owner,
      );
      const startOf = ({ started, ...owner }: any) => ({ ...owner, started: started ?? owner.since });
      expect(written.map(startOf)).toEqual(gates.map(({ owner }) => startOf(owner)));
      for (const each of record.uncovered ?? [])
        expect(
          roundTrip(each.policy, { taint: record.taints[0] ?? taint('k:NoSchedule') }).uncovered,
        ).toEqual(each);
    },
  );

  test("a template's inherited selector and affinity are told from its author's", () => {
    const { metadata, spec } = stored(release, 'inheriting-daemon-set');
    const { nodeSelector, affinity } = spec.template.spec;
    const terms = affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms;
    const authors = {
      nodeSelector: { own: 'yes' },
      terms: [{ matchExpressions: [requirement('disk', 'In', 'ssd')] }],
    };
    expect(terms).not.toEqual(authors.terms);
    expect(
      withoutInherited({ nodeSelector, terms }, metadata.annotations['taintkeeper.dev/inherited']),
    ).toEqual(authors);
  });

  test.each(Object.entries<any>(stored(release, 'tls-secrets')))(
    'the TLS Secret %s still verifies, and is written back as it was',
    (_, data) => {
      const authority = readAuthority(data);
      expect([authority.ca.key, authority.serving.key]).toEqual(['stands for ca.key', 'stands for tls.key']);
      expect(verifies(bundleOf(authority), authority.serving.cert, Date.parse('2030-01-01'))).toBe(true);
      expect(
        Object.fromEntries(Object.entries(writeAuthority(authority)).filter(([, value]) => value)),
      ).toEqual(data);
    },
  );

  test("the Lease gives the leader's flags", () => {
    const lease = stored(release, 'lease');
    expect(readSettings(lease)).toMatchObject(annotationOf(lease, 'settings'));
  });
});

test("adc2524's Lease gives its gates, its findings and the taints of a full Node", () => {
  const lease = stored('adc2524', 'lease');
  expect(readKnownGates(lease)).toMatchObject(annotationOf(lease, 'gates'));
  const findings = annotationOf(lease, 'findings');
  // That release wrote its own counter of conflicts too, and never read it.
  const contests = findings.contests.map(({ count: _, ...conflict }) => conflict);
  expect(readLeaderFindings(lease)).toMatchObject({ ...findings, contests });
  expect(ownedOnLease(trimNode(stored('adc2524', 'full-node')), readLeaseRecords(lease))).toMatchObject([
    taint('example.com/r=1:NoSchedule'),
  ]);
});
