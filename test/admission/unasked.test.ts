import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { selectorsIn } from '../../src/scheduling/implied-selector.ts';
import { tolerationFor } from '../../src/scheduling/tolerations.ts';
import { affinity, daemonSet, gate, gateTaint, placement, pod, requirement, workload } from '../builders.ts';
import { scratchFolder } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';
import { admit, contextOf, ON_POOL } from './admit.ts';

const folder = scratchFolder();
const LIVE = { userInfo: { username: 'someone' } };
const agents = [{ namespace: 'default' }];
const create = (manifest, context) => admit(manifest, context, LIVE).result;
const update = (manifest, oldObject, context) =>
  admit(manifest, context, { ...LIVE, operation: 'UPDATE', oldObject }).result;
const own = tolerationFor({ key: 'own', effect: 'NoSchedule' });

describe('an unchanged DaemonSet', () => {
  const manifest = daemonSet('d', { spec: { tolerations: [own] } });

  test('keeps all that a deleted placement gave it', () => {
    const stored = create(
      manifest,
      contextOf([placement('p', { targets: [{ namespace: 'default', narrowDaemonSets: true }] })]),
    );
    expect(stored.spec.template.spec.nodeSelector).toEqual({ pool: 'ops' });
    expect(update(manifest, stored, contextOf([]))).toEqual(stored);
  });

  test('keeps a toleration that its source has dropped', () => {
    const stored = create(manifest, contextOf([placement('p')]));
    expect(update(manifest, stored, contextOf([placement('p')], {})).spec).toEqual(stored.spec);
  });

  test("with no note keeps a deleted gate's toleration that follows that of its own gate", () => {
    const stored = admit(manifest, contextOf([gate('a', { agents }), gate('b')])).result;
    expect(update(manifest, stored, contextOf([gate('a', { agents })])).spec).toEqual(stored.spec);
  });
});

test('an author can remove a toleration of their own that a deleted gate gave too', () => {
  const stored = create(
    daemonSet('d', { spec: { tolerations: [tolerationFor(gateTaint('a'))] } }),
    contextOf([gate('a', { agents })]),
  );
  expect(update(daemonSet('d'), stored, contextOf([]))).toEqual(daemonSet('d'));
});

describe("a RuntimeClass's selector", () => {
  const builds = workload('Deployment', 'builds', { spec: { runtimeClassName: 'sandboxed' } });
  const under = (nodeSelector, policy = {}, source: any = ON_POOL) =>
    admit(builds, {
      ...contextOf([placement('p', policy)], source),
      selectors: selectorsIn([], [{ name: 'sandboxed', nodeSelector }]),
    });

  test('is not written into the template, and one that agrees with the source is no conflict', () => {
    expect(under({ pool: 'ops', runtime: 'runsc' })).toMatchObject({ warnings: [] });
    expect(under({ pool: 'ops', runtime: 'runsc' }).spec.nodeSelector).toEqual({ pool: 'ops' });
  });

  test('wins over an inherited affinity', () => {
    const source = { affinity: affinity([requirement('pool', 'In', 'ops')]) };
    const { spec, warnings } = under({ pool: 'sandbox' }, { inherit: ['nodeAffinity'] }, source);
    expect([spec.affinity, warnings]).toEqual([undefined, [expect.stringContaining('contradicts')]]);
  });

  test('counts as a placement for whenPlaced: Skip', () => {
    expect(under({ runtime: 'runsc' }, { whenPlaced: 'Skip' }).spec.nodeSelector).toBeUndefined();
  });

  test('wins in `mutate`, with a warning', async () => {
    const runtimeClass = {
      apiVersion: 'node.k8s.io/v1',
      kind: 'RuntimeClass',
      metadata: { name: 'sandboxed' },
      scheduling: { nodeSelector: { pool: 'sandbox' } },
    };
    const labelled = workload('Deployment', 'builds', {
      labels: { 'taintkeeper.dev/inherit': 'true' },
      spec: { runtimeClassName: 'sandboxed' },
    });
    const operator = join(folder.path, 'operator.json');
    writeFileSync(operator, JSON.stringify(pod('operator', { namespace: 'ops', spec: ON_POOL })));
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [runtimeClass, labelled] });
    const { stdout, stderr } = await taintkeeper(['mutate', '-o', 'json', '--operator-pod', operator], {
      input,
    });
    expect(JSON.parse(stdout).items[1].spec.template.spec.nodeSelector).toBeUndefined();
    expect(stderr).toContain('RuntimeClass or namespace sets "sandbox"');
  });
});
