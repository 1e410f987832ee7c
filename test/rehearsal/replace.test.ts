import { expect, test } from 'vitest';
import { daemonSet, gate } from '../builders.ts';
import { findingOf, nodePool, ownDeployment, rehearsed, runningNode } from './inventories.ts';

const replacing = gate('a', { taintNewNodes: true, onTimeout: 'Replace' });
const agentElsewhere = daemonSet('a', { spec: { nodeSelector: { pool: 'other' } } });

test.each([
  ['deleted for Karpenter to replace', nodePool('p'), ['--replace-nodes']],
  ['replaceNodes (serve --replace-nodes) is off', nodePool('p'), []],
  ['Karpenter does not manage it', runningNode('n', 'x'), ['--replace-nodes']],
])('plan says of a node that would time out under Replace: %s', (words, group, args) => {
  const own = ownDeployment({ containers: [{ name: 'main', image: 'main', args }] });
  expect(findingOf(rehearsed(group, own, replacing, agentElsewhere), 'TimedOut').message).toContain(words);
});
