import { expect, test } from 'vitest';
import { rendered } from './monitoring.ts';

const NOT_INHERITED = 'taintkeeper.dev/not-inherited';
const OS = 'kubernetes.io/os';

test.each([
  [{}, OS],
  [{ nodeSelector: { pool: 'ops' }, podAnnotations: { [NOT_INHERITED]: 'pool' } }, `pool,${OS}`],
  [{ nodeSelector: { [OS]: 'linux', pool: 'ops' }, podAnnotations: { [NOT_INHERITED]: 'pool' } }, 'pool'],
])('with %j the replicas withhold %s', (values, withheld) => {
  expect(rendered('Deployment', values).spec.template.metadata.annotations[NOT_INHERITED]).toBe(withheld);
});
