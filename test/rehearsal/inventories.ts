// Builders for what `plan` and `init` read.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { inventoryIn } from '../../src/manifests/inventory-files.ts';
import { manifestsOf, parseManifests } from '../../src/manifests/read.ts';
import { rehearse } from '../../src/rehearsal/rehearse.ts';
import { requirement, workload } from '../builders.ts';
import { nodeManifest } from '../harness/kubelet.ts';

export const FIXTURES = resolve(import.meta.dirname, '../fixtures');

export const fixture = (path): any[] =>
  parseAllDocuments(readFileSync(`${FIXTURES}/${path}.yaml`, 'utf8')).map((each) => each.toJS());

export const listOf = (items) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items });

export const inventoryOf = (items) =>
  inventoryIn(manifestsOf([parseManifests('input', listOf(items))]), Date.UTC(2026, 0));

export const rehearsed = (...items) => rehearse(inventoryOf(items));

export const nodePool = (name, { labels = {}, ...spec }: any = {}) => ({
  apiVersion: 'karpenter.sh/v1',
  kind: 'NodePool',
  metadata: { name },
  spec: { template: { metadata: { labels }, spec } },
});

export const onOs = (...names) => ({ requirements: [requirement('kubernetes.io/os', 'In', ...names)] });

/** As a cluster lists it, some time after it joined. */
export function runningNode(name, group, { labels = {}, annotations = {}, ...options }: any = {}) {
  const node = nodeManifest(name, { labels: { agentpool: group, ...labels }, ...options });
  return { ...node, metadata: { ...node.metadata, annotations, creationTimestamp: '2026-01-01T00:00:00Z' } };
}

export const ownDeployment = (spec = {}) =>
  workload('Deployment', 'taintkeeper', {
    labels: { 'app.kubernetes.io/name': 'taintkeeper', 'taintkeeper.dev/ignore': 'true' },
    spec,
  });

/** Each group's outcome, and then its gates'. */
export const outcomesOf = ({ groups }) =>
  Object.fromEntries(
    groups.map(({ name, outcome, gates }) => [
      name,
      [outcome, ...gates.map((gate) => `${gate.name} ${gate.outcome}`)].join(', '),
    ]),
  );

export const reasonsOf = ({ findings }, severity = 'problem') =>
  findings.filter((each) => each.severity === severity).map(({ reason }) => reason);

export const findingOf = ({ findings }, reason) => findings.find((each) => each.reason === reason);
