// Objects of every shape that grows, each with its source pod. `n` is the number of entries.
import { INHERITED_ANNOTATION, RECORD_ANNOTATION } from '../../src/policy/names.ts';
import { affinity, daemonSet, gate, gateTaint, placement, pod, requirement } from '../builders.ts';

const inherit = ['nodeSelector', 'tolerations', 'nodeAffinity'];
export const POLICIES = [
  gate('agent', { taintNewNodes: true }),
  placement('pool', { inherit }),
  placement('trial', { inherit, dryRun: true }),
];

export const times = (n, make) => Array.from({ length: n }, (_, index) => make(index));
const keys = (n, prefix) => Object.fromEntries(times(n, (i) => [prefix + i, 'v']));
const terms = (n, prefix) => times(n, (i) => ({ matchExpressions: [requirement(prefix + i, 'Exists')] }));
const withTerms = (nodeSelectorTerms) => ({
  affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
});
const oneTerm = (requirements) => ({ affinity: affinity(requirements) });
const listing = (operator, n) => ({ key: 'k', operator, values: times(n, String) });
const [EXISTS, ABSENT] = [requirement('k', 'Exists'), requirement('k', 'DoesNotExist')];
const timed = (n, from) => times(n, (i) => ({ key: 'k', value: `${from + i}`, tolerationSeconds: from + i }));

/** Parts of a pod's spec, for a workload or for its source. */
export const SPECS = {
  ordinary: () => ({ nodeSelector: { pool: 'ops' }, tolerations: [{ key: 'ops' }] }),
  'selector keys': (n, side) => ({ nodeSelector: keys(n, side) }),
  terms: (n, side) => withTerms(terms(n, side)),
  'keys and terms': (n, side) => ({ nodeSelector: keys(n, side), ...withTerms(terms(n, 'source')) }),
  'NotIn, Exists and DoesNotExist': (n) => oneTerm([listing('NotIn', n), EXISTS, ABSENT]),
  'In and NotIn': (n) => oneTerm([listing('In', n), listing('NotIn', n)]),
  'bounds on one key': (n) => oneTerm([...times(n, (i) => requirement('k', 'Gt', `${i}`)), ABSENT]),
  'a long integer': (n) => oneTerm([requirement('k', 'Gt', '9'.repeat(n * 6))]),
  tolerations: (n, side) => ({ tolerations: timed(n, side === 'own' ? 0 : n) }),
  'empty tolerations': (n) => ({ tolerations: times(n, () => ({})) }),
};

const agent = (options) => pod('agent', options);
const noted = (note) =>
  daemonSet('agent', {
    metadata: {
      annotations: { [INHERITED_ANNOTATION]: JSON.stringify({ version: 1, policy: 'p', ...note }) },
    },
  });
const node = (taints, entries) => ({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: {
    name: 'n',
    annotations: { [RECORD_ANNOTATION]: JSON.stringify({ version: 1, taints: entries }) },
  },
  spec: { taints },
});
const taints = (n) => times(n, (i) => ({ ...gateTaint('agent'), value: `${i}` }));

export const OBJECTS = {
  ...Object.fromEntries(
    Object.entries(SPECS).map(([name, spec]) => [name, (n) => agent({ spec: spec(n, 'own') })]),
  ),
  labels: (n) => agent({ labels: keys(n, 'l') }),
  annotations: (n) => agent({ metadata: { annotations: keys(n, 'a') } }),
  owners: (n) => agent({ metadata: { ownerReferences: times(n, () => ({ kind: 'Job' })) } }),
  environment: (n) =>
    agent({ spec: { containers: [{ env: times(n, (i) => ({ name: `V${i}`, value: 'x' })) }] } }),
  'unknown fields': (n) => agent({ spec: { later: times(n, (i) => ({ [`f${i}`]: 0 })) } }),
  'inherited note': (n) => noted({ nodeAffinity: { own: terms(n, 'a'), inherited: terms(n, 'b') } }),
  'Node taints': (n) =>
    node(
      taints(n),
      taints(Math.min(n, 2000)).map((each) => ({ ...each, added: true, owners: [] })),
    ),
};

const zeros = (n) => times(n, () => 0);
export const MISTYPED = {
  'mistyped tolerations': (n) => agent({ spec: { tolerations: zeros(n) } }),
  'mistyped terms': (n) => agent({ spec: withTerms(zeros(n)) }),
  'mistyped requirements': (n) => agent({ spec: oneTerm(zeros(n)) }),
  'mistyped fields': (n) => agent({ spec: withTerms([{ matchFields: zeros(n) }]) }),
  'mistyped values': (n) => agent({ spec: oneTerm([{ ...EXISTS, values: zeros(n) }]) }),
  'mistyped owners': (n) => agent({ metadata: { ownerReferences: zeros(n) } }),
  'mistyped labels': (n) => agent({ labels: Object.fromEntries(zeros(n).entries()) }),
  'mistyped selector': (n) => agent({ spec: { nodeSelector: Object.fromEntries(zeros(n).entries()) } }),
  'mistyped taints': (n) => node(zeros(n), []),
};

export const AS_KUBELET = { userInfo: { username: 'system:node:n' } };
