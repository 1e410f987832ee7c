// Runs the commands as whoever is on call would: with the viewer role alone.
import { dirname } from 'node:path';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { compareText } from '../../src/scheduling/objects.ts';
import { kubernetesTool } from '../harness/binaries.ts';
import { startCluster } from '../harness/cluster.ts';
import { succeed } from '../harness/processes.ts';
import { taintkeeper } from '../harness/program.ts';

async function onCall(cluster) {
  await cluster.kubectl(['create', 'serviceaccount', 'on-call']);
  await cluster.kubectl([
    'create',
    'clusterrolebinding',
    'on-call',
    '--clusterrole=taintkeeper-viewer',
    '--serviceaccount=default:on-call',
  ]);
  const kubeconfig = cluster.kubeconfigFor((await cluster.kubectl(['create', 'token', 'on-call'])).trim());
  const run = (...args) => taintkeeper([...args, '--kubeconfig', kubeconfig]);
  const json = async (...args) => JSON.parse((await run(...args, '-o', 'json')).stdout);
  const doctor = async (text) =>
    (await json('doctor')).findings.filter(({ message }) => message.includes(text));
  return {
    run,
    json,
    doctor,
    degraded: (name) => cluster.condition('StartupGate', name, 'Degraded'),
    /** The problems of a node, once `status`, `explain` and `doctor` give the same. */
    async problemsOn(node) {
      const own = (findings = []) =>
        findings
          .filter(({ severity, message }: any) => severity !== 'note' && message.startsWith(`Node ${node} `))
          .map(({ reason, message, fix }) => ({ reason, message, fix }));
      const [status, explained, found] = await Promise.all([
        json('status'),
        json('explain', node),
        doctor(node),
      ]);
      const lists = [status.nodes.find(({ name }) => name === node)?.findings, explained.findings, found].map(
        own,
      );
      const texts = lists.map((list) =>
        list
          .map(({ message }) => message)
          .toSorted(compareText)
          .join(),
      );
      return new Set(texts).size === 1 ? lists[0] : { disagreement: lists };
    },
    /** Pastes a fix, less its calls of taintkeeper, into an administrator's shell. */
    applyFix({ fix }) {
      const env = {
        KUBECONFIG: cluster.kubeconfig,
        HOME: dirname(cluster.kubeconfig),
        PATH: dirname(kubernetesTool('kubectl')),
      };
      return succeed('/bin/sh', ['-ec', `taintkeeper() { :; }\n${fix}`], { env });
    },
  };
}

/** Has the API server refuse what fails a CEL expression. */
export async function refuse(cluster, name, rule, expression, message) {
  const head = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name } };
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], ...rule }];
  await cluster.apply(
    {
      ...head,
      kind: 'ValidatingAdmissionPolicy',
      spec: { matchConstraints: { resourceRules }, validations: [{ expression, message }] },
    },
    {
      ...head,
      kind: 'ValidatingAdmissionPolicyBinding',
      spec: { policyName: name, validationActions: ['Deny'] },
    },
  );
  return () => cluster.kubectl(['delete', 'validatingadmissionpolicybinding', name]);
}

export const like = (reason, message, fix = /./) => ({
  reason,
  message: expect.stringMatching(message),
  fix: expect.stringMatching(fix),
});

/** Sets a test file up with a cluster that each test finds empty. */
export function diagnosing() {
  const site: any = {};
  let cluster;
  beforeAll(async () => {
    site.cluster = cluster = await startCluster();
    await cluster.install({
      enableTaints: true,
      tolerations: [
        { operator: 'Exists', effect: 'NoSchedule' },
        { operator: 'Exists', effect: 'NoExecute' },
      ],
      nodeSelector: { none: 'none' },
    });
    site.replica = await cluster.startReplica();
    site.commands = await onCall(cluster);
  });
  afterEach(async () => {
    await cluster.kubectl(['delete', 'nodes,daemonsets,nodetaintrules', '--all']);
    await cluster.kubectl(['delete', 'startupgates', '-l', '!app.kubernetes.io/name']);
    await cluster.kubectl(['delete', 'pods', '--all', '--force']);
  });
  afterAll(() => cluster?.stop());
  return site;
}
