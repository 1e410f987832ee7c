// Small builders for the objects that tests need.
import { parsePolicy } from '../src/policy/parse.ts';
import { compilePolicies } from '../src/policy/policy-set.ts';

export const DATADOG_TAINT = {
  key: 'agent.datadoghq.com/not-ready',
  value: 'presence',
  effect: 'NoSchedule',
};
export const DATADOG_TOLERATION = { ...DATADOG_TAINT, operator: 'Equal' };
export const DATADOG_AGENT = { 'agent.datadoghq.com/component': 'agent' };

export function template(name, { labels = {}, spec = {} }: any = {}) {
  return {
    metadata: { labels: { app: name, ...labels } },
    spec: { containers: [{ name: 'main', image: 'main' }], ...spec },
  };
}

export function pod(name, { namespace = 'default', metadata = {}, ...options }: any = {}) {
  const { metadata: labelled, spec } = template(name, options);
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name, namespace, ...labelled, ...metadata }, spec };
}

export function workload(kind, name, { namespace = 'default', metadata = {}, ...options }: any = {}): any {
  const head = { kind, metadata: { name, namespace, ...metadata } };
  if (kind !== 'Job' && kind !== 'CronJob') {
    const spec = { selector: { matchLabels: { app: name } }, template: template(name, options) };
    return {
      apiVersion: 'apps/v1',
      ...head,
      spec: kind === 'StatefulSet' ? { ...spec, serviceName: name } : spec,
    };
  }
  const job = { template: template(name, { ...options, spec: { restartPolicy: 'Never', ...options.spec } }) };
  return {
    apiVersion: 'batch/v1',
    ...head,
    spec: kind === 'Job' ? job : { schedule: '@yearly', jobTemplate: { spec: job } },
  };
}

export const daemonSet = (name, options = {}) => workload('DaemonSet', name, options);

export const app = (name) => ({ podSelector: { matchLabels: { app: name } } });

export const policy = (kind, name, spec) => ({
  apiVersion: 'taintkeeper.dev/v1alpha1',
  kind,
  metadata: { name },
  spec,
});

export const gateTaint = (name) => ({ key: `example.com/${name}`, value: 'wait', effect: 'NoSchedule' });

/** A gate on the taint `example.com/NAME=wait`, for the app of the same name. */
export const gate = (name, spec = {}) =>
  policy('StartupGate', name, { taint: gateTaint(name), agents: [app(name)], ...spec });

export const placement = (name, spec = {}) =>
  policy('PlacementPolicy', name, { targets: [{ namespace: 'default' }], ...spec });

export const requirement = (key, operator, ...values) => ({
  key,
  operator,
  ...(values.length > 0 && { values }),
});

/** Required node affinity with one term for each list of requirements. */
export function affinity(...terms) {
  const nodeSelectorTerms = terms.map((term) => (Array.isArray(term) ? { matchExpressions: term } : term));
  return { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
}

export function compile(...policies) {
  return compilePolicies(
    policies.map(({ kind, metadata, spec }) => parsePolicy(kind, metadata.name, spec)),
    { enableTaints: true },
  );
}

export function review(object, request = {}) {
  const group = object.apiVersion.includes('/') ? object.apiVersion.split('/')[0] : '';
  return {
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    request: {
      uid: 'uid-1',
      kind: { group, version: 'v1', kind: object.kind },
      operation: 'CREATE',
      namespace: object.metadata.namespace,
      object,
      ...request,
    },
  };
}

export const taint = (text) => {
  const [, key, value, effect] = /^([^=:]+)(?:=([^:]*))?:(\w+)$/.exec(text)!;
  return { key, ...(value && { value }), effect };
};

export const term = (feature, element, op, ...value) => ({
  feature,
  matchExpressions: { [element]: { op, ...(value.length > 0 && { value }) } },
});

/** A NodeTaintRule that taints the nodes with the label of its name. It acts at once, unless given a `settleTime`. */
export const rule = (
  name,
  taints,
  { matchFeatures = [term('node.label', name, 'Exists')], ...spec }: any = {},
) =>
  policy('NodeTaintRule', name, {
    rules: [{ name, taints: taints.map(taint), matchFeatures }],
    settleTime: '0s',
    ...spec,
  });

export const remediation = (name, spec = {}) => policy('NodeRemediation', name, spec);

export const nodeFeature = (node, features, name = node) => ({
  apiVersion: 'nfd.k8s-sigs.io/v1alpha1',
  kind: 'NodeFeature',
  metadata: { name, namespace: 'default', labels: { 'nfd.node.kubernetes.io/node-name': node } },
  spec: { features },
});

export const modules = (...names) => ({
  flags: { 'kernel.loadedmodule': { elements: Object.fromEntries(names.map((name) => [name, {}])) } },
});
