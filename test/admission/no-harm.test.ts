import { describe, expect, test } from 'vitest';
import { isAllowed, viewOfNamespace } from '../../src/admission/whitelist.ts';
import { WHITELIST_ANNOTATION } from '../../src/policy/names.ts';
import { affinity, daemonSet, gate, placement, pod, requirement } from '../builders.ts';
import { admit, contextOf, POOL_TOLERATION } from './admit.ts';

const OS = 'kubernetes.io/os';
const placed = (spec, policy = {}, source?) =>
  admit(pod('p', { spec }), contextOf([placement('p', policy)], source));

describe('a placement', () => {
  test.each([{ nodeSelector: { team: 'a' } }, { affinity: affinity([requirement('team', 'Exists')]) }])(
    'warns that it narrows %j, and with Skip gives tolerations only',
    (spec) => {
      expect(placed(spec)).toMatchObject({
        spec: { nodeSelector: { pool: 'ops' } },
        warnings: [expect.stringContaining('must now match both')],
      });
      const skipped = placed(spec, { whenPlaced: 'Skip' });
      expect([skipped.spec.nodeSelector?.pool, skipped.spec.tolerations, skipped.warnings]).toEqual([
        undefined,
        [POOL_TOLERATION],
        [],
      ]);
    },
  );

  test('with Skip still places a workload that has no placement', () => {
    expect(placed({}, { whenPlaced: 'Skip' }).spec.nodeSelector).toEqual({ pool: 'ops' });
  });

  test('does not warn of a selector that names only the platform', () => {
    expect(placed({ nodeSelector: { [OS]: 'linux' } }).warnings).toEqual([]);
  });

  test('gives no selector or affinity that contradicts spec.os', () => {
    const source = {
      nodeSelector: { [OS]: 'linux', pool: 'ops' },
      affinity: affinity([requirement(OS, 'NotIn', 'windows')]),
    };
    const on = (name) => placed({ os: { name } }, { inherit: ['nodeSelector', 'nodeAffinity'] }, source);
    const { spec, warnings } = on('windows');
    expect([spec.nodeSelector, spec.affinity, warnings.length]).toEqual([{ pool: 'ops' }, undefined, 2]);
    expect(on('linux').spec).toMatchObject(source);
  });

  test("leaves the author's time on a lost node, and hands on no memory-pressure", () => {
    const lost = { key: 'node.kubernetes.io/unreachable', operator: 'Exists', effect: 'NoExecute' };
    const pressure = { key: 'node.kubernetes.io/memory-pressure', operator: 'Exists' };
    const tolerations = [{ ...lost, tolerationSeconds: 20 }];
    const source = { tolerations: [{ ...lost, tolerationSeconds: 600 }, pressure] };
    expect(placed({ tolerations }, {}, source).spec.tolerations).toEqual(tolerations);
  });
});

describe('an update of a DaemonSet', () => {
  const agents = [{ namespace: 'default' }];
  const narrowing = placement('p', { targets: [{ namespace: 'default', narrowDaemonSets: true }] });
  const update = (object, oldObject, context) =>
    admit(object, context, { operation: 'UPDATE', oldObject }).result;

  test('that replaces it with new labels gets back the template that is stored', () => {
    const stored = admit(daemonSet('d'), contextOf([narrowing])).result;
    const relabelled = daemonSet('d');
    relabelled.metadata.labels = { version: '2' };
    const result = update(relabelled, stored, contextOf([narrowing, gate('late', { agents })]));
    expect([result.spec, result.metadata.annotations]).toEqual([stored.spec, stored.metadata.annotations]);
  });

  test('that forbids repair keeps what a deleted gate gave it, unless that is edited out by hand', () => {
    const manifest = daemonSet('d', { metadata: { annotations: { 'taintkeeper.dev/repair': 'false' } } });
    const oldObject = admit(manifest, contextOf([gate('gone', { agents })])).result;
    const by = (fieldManager) =>
      admit(manifest, contextOf([]), { operation: 'UPDATE', oldObject, options: { fieldManager } });
    expect(by('helm')).toMatchObject({ result: oldObject, warnings: [expect.stringContaining('are kept')] });
    expect(by('kubectl-edit').result).toEqual(manifest);
  });

  test('keeps a toleration of the source that is no longer handed on', () => {
    const tolerations = [POOL_TOLERATION, { key: 'node.kubernetes.io/memory-pressure', operator: 'Exists' }];
    const stored = daemonSet('d', { spec: { tolerations } });
    expect(update(daemonSet('d'), stored, contextOf([placement('p')], { tolerations }))).toEqual(stored);
  });

  test('may take away a toleration, or reorder those that time an eviction', () => {
    const context = contextOf([gate('g', { agents })]);
    const short = { key: 'a', operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 1 };
    const long = { ...short, tolerationSeconds: 9 };
    const stored = admit(daemonSet('d', { spec: { tolerations: [short, long] } }), context).result;
    for (const tolerations of [[long], [long, short]]) {
      const { spec } = update(daemonSet('d', { spec: { tolerations } }), stored, context).spec.template;
      expect(spec.tolerations.slice(0, -1)).toEqual(tolerations);
    }
  });
});

describe('a whitelist', () => {
  const read = (text) => viewOfNamespace({ annotations: { [WHITELIST_ANNOTATION]: text } }).whitelist;

  test.each([
    ['', true, true],
    ['null', true, true],
    ['[]', true, true],
    ['[null, {"key": "a", "operator": "Exists"}]', true, false],
    ['[{"Key": "a", "OPERATOR": "Exists"}]', true, false],
    ['[{"key": 1}]', false, false],
    ['[', false, false],
  ])('%j is read as the API server reads it', (text, ...allowed) => {
    expect(['a', 'b'].map((key) => isAllowed({ key, operator: 'Exists' }, read(text)))).toEqual(allowed);
  });

  test('is gone through once, however many tolerations are checked', () => {
    let reads = 0;
    const whitelist = [
      {
        get key() {
          return `a${reads++}`;
        },
      },
    ];
    isAllowed({ key: 'b' }, whitelist);
    const once = reads;
    for (const key of 'cdef') isAllowed({ key }, whitelist);
    expect(reads).toBe(once);
  });
});
