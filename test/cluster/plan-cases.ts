// Small clusters that can share one control plane: each has its own namespace, taint keys and nodes.
import fc from 'fast-check';
import { app, daemonSet, gate, gateTaint, taint } from '../builders.ts';
import { nodeManifest } from '../harness/kubelet.ts';
import { nodePool, onOs } from '../rehearsal/inventories.ts';

export const isWorkload = ({ kind }) => kind === 'DaemonSet' || kind === 'Deployment';
export const isGroup = ({ kind }) => kind === 'Node' || kind === 'NodePool';
export const isPolicy = ({ apiVersion }) => apiVersion.startsWith('taintkeeper.dev/');

export function isolated(id, objects): any[] {
  const text = JSON.stringify(objects)
    .replaceAll('example.com/', `${id}.example.com/`)
    .replaceAll('"namespace":"default"', `"namespace":"${id}"`);
  const copies = JSON.parse(text).filter(({ metadata }) => metadata.name !== 'keeper');
  const pinned = (labels) => ({ ...labels, case: id });
  for (const object of copies) {
    const { kind, metadata, spec } = object;
    if (isWorkload(object)) spec.template.spec.nodeSelector = pinned(spec.template.spec.nodeSelector);
    else metadata.name = `${id}-${metadata.name}`;
    if (kind === 'Node') metadata.labels = pinned(metadata.labels);
    if (kind === 'NodePool') spec.template.metadata = { labels: pinned(spec.template.metadata?.labels) };
    if (kind !== 'StartupGate') continue;
    for (const matcher of [...spec.agents, ...(spec.tolerate ?? [])]) matcher.namespace = id;
    spec.after = spec.after?.map((name) => `${id}-${name}`);
    spec.nodeSelector = { matchLabels: pinned(spec.nodeSelector?.matchLabels) };
  }
  return copies;
}

/** The Node that a group makes. */
export function nodeOf({ kind, metadata, spec }) {
  if (kind === 'Node') return { labels: metadata.labels, taints: spec?.taints ?? [] };
  const { requirements = [], startupTaints = [], taints = [] } = spec.template.spec;
  const required = Object.fromEntries(requirements.map(({ key, values }) => [key, values[0]]));
  return { labels: { ...required, ...spec.template.metadata.labels }, taints: [...startupTaints, ...taints] };
}

const rarely = (value, otherwise?) => fc.constantFrom<any>(otherwise, otherwise, otherwise, value);
const POOL_TAINT = taint('example.com/pool=x:NoSchedule');

const someGate = fc.record({
  effect: fc.constantFrom('NoSchedule', 'NoExecute'),
  setBy: fc.constantFrom('pool', 'pool', 'webhook', 'webhook', 'pool, misspelt'),
  spec: fc.record({
    removal: rarely('External'),
    onTimeout: rarely('Keep'),
    whenNoAgent: fc.constantFrom('Wait', 'Skip'),
    tolerate: rarely([app('other')]),
  }),
  isOrdered: fc.boolean(),
  agent: fc.record({
    nodeSelector: fc.constantFrom<any>({}, { 'kubernetes.io/os': 'linux' }),
    tolerations: fc.constantFrom<any>([], [POOL_TAINT], [POOL_TAINT], [{ operator: 'Exists' }]),
  }),
});
const someCluster = fc.record({
  gates: fc.array(someGate, { minLength: 1, maxLength: 3 }),
  os: rarely('windows', 'linux'),
  taints: rarely([POOL_TAINT], []),
  isPool: fc.boolean(),
});

export function generated(seed, count) {
  return fc
    .sample(someCluster, { seed, numRuns: count, unbiased: true })
    .map(({ gates, os, taints, isPool }) => {
      const named = gates.map((each, index) => ({
        ...each,
        name: `g${index}`,
        declared: { ...gateTaint(`g${index}`), effect: each.effect },
        after: each.isOrdered && index > 0 ? [`g${index - 1}`] : undefined,
      }));
      const startupTaints = named
        .filter(({ setBy }) => setBy !== 'webhook')
        .map(({ setBy, declared }) => (setBy === 'pool' ? declared : { ...declared, value: 'other' }));
      return [
        isPool
          ? nodePool('pool', { ...onOs(os), startupTaints, taints })
          : nodeManifest('node', {
              labels: { 'kubernetes.io/os': os },
              taints: [...startupTaints, ...taints],
            }),
        daemonSet('other'),
        ...named.flatMap(({ name, declared, after, setBy, spec, agent }) => [
          gate(name, { ...spec, taint: declared, after, taintNewNodes: setBy === 'webhook' }),
          daemonSet(name, { spec: agent }),
        ]),
      ];
    });
}
