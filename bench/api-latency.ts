// The time that admission adds to a pod create through the real API server.
import { deepStrictEqual } from 'node:assert';
import { paths } from '../src/kube/paths.ts';
import { DATADOG_TOLERATION } from '../test/builders.ts';
import { until } from '../test/harness/processes.ts';
import { benchCluster } from './cluster.ts';
import { interleave, median, ratios, report, ROUNDS } from './figures.ts';
import { benchPod, INHERITED } from './objects.ts';

const CREATES = 400;
const only = (namespace) => ({ matchLabels: { 'kubernetes.io/metadata.name': namespace } });

function admissionPolicy() {
  const head = { apiVersion: 'admissionregistration.k8s.io/v1beta1', metadata: { name: 'same-change' } };
  const toleration = Object.entries(DATADOG_TOLERATION)
    .map(([name, value]) => `${name}: "${value}"`)
    .join(', ');
  const spec = {
    matchConstraints: {
      namespaceSelector: only('policy'),
      resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
    },
    matchConditions: [
      { name: 'agent', expression: "object.metadata.labels['agent.datadoghq.com/component'] == 'agent'" },
    ],
    reinvocationPolicy: 'Never',
    mutations: [
      {
        patchType: 'JSONPatch',
        jsonPatch: {
          expression: `[JSONPatch{op: "add", path: "/spec/tolerations/-", value: Object.spec.tolerations{${toleration}}}, JSONPatch{op: "add", path: "/spec/nodeSelector", value: ${JSON.stringify(INHERITED)}}]`,
        },
      },
    ],
  };
  return [
    { ...head, kind: 'MutatingAdmissionPolicy', spec },
    { ...head, kind: 'MutatingAdmissionPolicyBinding', spec: { policyName: 'same-change' } },
  ];
}

export async function apiLatency() {
  const cluster = await benchCluster(
    { nodeSelector: INHERITED, webhook: { namespaceSelector: only('taintkeeper-side') } },
    [
      '--feature-gates=MutatingAdmissionPolicy=true',
      '--runtime-config=admissionregistration.k8s.io/v1beta1=true',
    ],
  );
  const replica = await cluster.launchReplica();
  await cluster.apply(...admissionPolicy());
  const namespaces = ['none', 'policy', 'taintkeeper-side'];
  const pods = Object.fromEntries(namespaces.map((name) => [name, benchPod(name)]));
  for (const name of namespaces) {
    await cluster.api.create(paths.namespaces(), { metadata: { name } });
    await until(`the right answer in ${name}`, async () => {
      const { spec } = await cluster.admit(pods[name]);
      deepStrictEqual(
        [spec.nodeSelector, spec.tolerations.slice(2)],
        name === 'none' ? [undefined, []] : [INHERITED, [DATADOG_TOLERATION]],
      );
      return true;
    });
  }
  const timeOne = async (name) => {
    const started = performance.now();
    await cluster.admit(pods[name]);
    return performance.now() - started;
  };
  await interleave(namespaces, timeOne, 2 * CREATES);
  const reviews = () => replica.metric(/^taintkeeper_admission_reviews_total/);
  const reviewsBefore = await reviews();
  const rounds: any[] = [];
  while (rounds.length < ROUNDS) rounds.push(await interleave(namespaces, timeOne, CREATES));
  const added = (name) => rounds.map((times) => median(times[name]) - median(times.none));
  report(
    'a dry-run pod create with no mutation, ms',
    rounds.map((times) => median(times.none)),
    2,
  );
  report('added by a MutatingAdmissionPolicy, ms', added('policy'), 2);
  report('added by taintkeeper, ms', added('taintkeeper-side'), 2);
  report('taintkeeper / MutatingAdmissionPolicy', ratios(added('taintkeeper-side'), added('policy')), 2);
  report('reviews for each create', [((await reviews()) - reviewsBefore) / (ROUNDS * CREATES)], 2);
  await replica.stop();
  await cluster.stop();
}
