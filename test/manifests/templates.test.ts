import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { inventoryIn, withPolicyFiles } from '../../src/manifests/inventory-files.ts';
import { compileManifests } from '../../src/manifests/policy-files.ts';
import { manifestsOf, parseManifests } from '../../src/manifests/read.ts';
import { gate, remediation } from '../builders.ts';

const template = (spec) => ({
  ...remediation('drain', { template: { spec } }),
  kind: 'NodeRemediationTemplate',
});
const file = (...objects) =>
  manifestsOf([parseManifests('in.yaml', objects.map((each) => stringify(each)).join('---\n'))]);

const READERS = {
  'plan and init': (manifests) => inventoryIn(manifests, 0).policies,
  'plan --policy': (manifests) => withPolicyFiles(inventoryIn([], 0), manifests).policies,
  'mutate and serve': (manifests) => [...compileManifests(manifests, {}).gatesByKey.keys()],
};

test.each(Object.entries(READERS))(
  '%s: a NodeRemediationTemplate is checked, and changes nothing',
  (_, read) => {
    expect(read(file(template({ effect: 'NoExecute' }), gate('agent')))).toEqual(read(file(gate('agent'))));
    expect(() => read(file(template({ nodeName: 'worker-1' })))).toThrow(/in\.yaml.*nodeName/);
  },
);
