import { expect, test } from 'vitest';
import { trimWithinLimit } from '../../src/kube/size-limit.ts';
import { workloadSchema } from '../../src/rehearsal/inventory.ts';
import { trimDaemonSet } from '../../src/state/trim-daemon-set.ts';
import { trimBoundPod } from '../../src/state/trim-pod.ts';
import { affinity, daemonSet, pod, requirement } from '../builders.ts';

const names = (length) => Array.from({ length }, (_, index) => `k${index}`);
const map = (length) => Object.fromEntries(names(length).map((key) => [key, '']));

function keep(resource, raw, trim) {
  const warnings: string[] = [];
  const kept: any = trimWithinLimit(resource, raw, trim, (text) => warnings.push(text));
  return { kept, warnings };
}

function agent(spec) {
  const raw = daemonSet('agent');
  Object.assign(raw.spec.template.spec, spec);
  return raw;
}

test('a DaemonSet with a huge argument is judged as usual, and the argument is not kept', () => {
  const containers = [{ name: 'main', args: ['x'.repeat(1_300_000)] }];
  const raw = agent({ containers, nodeSelector: { pool: 'a' } });
  const { kept, warnings } = keep('daemonsets', raw, (each) => workloadSchema.parse(each));
  expect(kept.spec.template.spec.nodeSelector).toEqual({ pool: 'a' });
  expect(JSON.stringify(kept).length).toBeLessThan(10_000);
  expect(warnings).toEqual([]);
});

test.each([
  ['tolerations', names(20_000).map((key) => ({ key }))],
  ['nodeSelector', map(110_000)],
  ['affinity', affinity([requirement('a', 'In', ...names(20_000))])],
])('a DaemonSet with huge %s is reported, and awaited on every node', (field, value) => {
  const { kept, warnings } = keep('daemonsets', agent({ [field]: value }), trimDaemonSet);
  expect(kept.labels).toEqual({ app: 'agent' });
  expect(kept.spec).toEqual({ tolerations: [{ operator: 'Exists' }] });
  expect(warnings).toEqual([expect.stringMatching(/default\/agent has over 32 KiB.*every node/)]);
});

test('a pod with huge labels is reported and left out', () => {
  const raw = { ...pod('big', { labels: map(20_000) }), spec: { nodeName: 'a' } };
  expect(keep('pods', raw, trimBoundPod)).toEqual({
    kept: undefined,
    warnings: [expect.stringMatching(/default\/big .* left out/)],
  });
});
