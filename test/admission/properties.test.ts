import fc from 'fast-check';
import { expect, test } from 'vitest';
import { allow } from '../../src/admission/review.ts';
import { requiredTerms, whyNotSelected } from '../../src/scheduling/affinity.ts';
import { toleratesForGood } from '../../src/scheduling/tolerations.ts';
import { effect, key, labels, scheduling, value } from '../arbitraries.ts';
import { app, gate, placement, pod, workload } from '../builders.ts';
import { admit, specOf, contextOf } from './admit.ts';

const RUNS = { seed: 20, numRuns: 1500 };
const contexts = fc
  .tuple(fc.array(fc.record({ key, value, effect }), { maxLength: 2 }), scheduling, fc.boolean())
  .map(([taints, source, narrowDaemonSets]) =>
    contextOf(
      [
        ...taints.map((taint, index) => gate(`g${index}`, { taint, agents: [app('w')] })),
        placement('p', {
          targets: [{ namespace: 'default', narrowDaemonSets }],
          inherit: ['nodeSelector', 'tolerations', 'nodeAffinity'],
        }),
      ],
      source,
    ),
  );
const specs = fc.oneof(
  scheduling,
  fc.constant({ tolerations: null, nodeSelector: null, affinity: null }),
  fc.constant({ nodeSelector: { 'a/b~c': 'x' }, affinity: { podAffinity: {} }, fromTheFuture: [1] }),
);
const objects = fc
  .tuple(fc.constantFrom('Pod', 'DaemonSet', 'Deployment', 'CronJob', 'Job'), specs)
  .map(([kind, spec]) => (kind === 'Pod' ? pod('w', { spec }) : workload(kind, 'w', { spec })));

/** Whether `after` holds all of `before`: every key, and every list item in its order. */
function keeps(before, after) {
  if (before === null) return true;
  if (typeof before !== 'object') return before === after;
  if (typeof after !== 'object' || after === null) return false;
  if (!Array.isArray(before)) return Object.keys(before).every((name) => keeps(before[name], after[name]));
  return (
    after.reduce((kept, item) => kept + Number(kept < before.length && keeps(before[kept], item)), 0) ===
    before.length
  );
}

test('every patch applies, keeps all that the author wrote, and leaves nothing for a second pass', () => {
  let patched = 0;
  fc.assert(
    fc.property(contexts, objects, (context, object) => {
      const { result, patch, spec } = admit(object, context);
      patched += Number(patch.length > 0);
      expect(keeps(object, result)).toBe(true);
      expect(admit(result, context).patch).toEqual([]);
      expect(admit(object, context).patch).toEqual(patch);
      for (const {
        spec: { taint },
      } of context.policies.gates)
        expect(toleratesForGood(spec.tolerations, taint)).toBe(true);
    }),
    RUNS,
  );
  expect(patched).toBeGreaterThan(RUNS.numRuns / 2);
});

test("a patch never lets a workload onto a node that its author's selectors exclude", () => {
  const fits = (spec, nodeLabels) =>
    !whyNotSelected(
      { nodeSelector: spec.nodeSelector, terms: requiredTerms(spec) },
      { name: 'n', labels: nodeLabels },
    );
  fc.assert(
    fc.property(contexts, objects, labels, (context, object, node) => {
      expect(fits(admit(object, context).spec, node) && !fits(specOf(object), node)).toBe(false);
    }),
    RUNS,
  );
});

test('whatever any field holds, the review is allowed and its patch applies', () => {
  const paths = [
    'metadata',
    'metadata.labels',
    'metadata.annotations',
    'metadata.ownerReferences',
    'spec',
  ].concat(['tolerations', 'nodeSelector', 'affinity', 'nodeName', 'template'].map((name) => `spec.${name}`));
  fc.assert(
    fc.property(
      contexts,
      objects,
      fc.constantFrom(...paths),
      fc.jsonValue(),
      (context, valid, path, junk) => {
        const object = structuredClone(valid);
        const [first, second] = path.split('.');
        if (second) object[first][second] = junk;
        else object[first] = junk;
        expect(allow('uid', admit(valid, context, { object })).response.allowed).toBe(true);
      },
    ),
    RUNS,
  );
});
