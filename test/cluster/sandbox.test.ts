import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { nodeManifest } from '../harness/kubelet.ts';
import { run, scratchFolder, start, succeed, until } from '../harness/processes.ts';

const folder = scratchFolder().path;
let sandbox;
let kubeconfig;

/** As a user would run it from the repository's root, except that its files go to a scratch folder. */
const inShell = (command): [string, string[], object] => [
  'bash',
  ['-eo', 'pipefail', '-c', `. ./env; ${command}`],
  { cwd: folder, env: { PATH: process.env.PATH, HOME: folder } },
];
const sh = (command) => succeed(...inShell(command));

beforeAll(async () => {
  for (const name of ['deploy', 'examples']) symlinkSync(resolve(name), join(folder, name));
  sandbox = start(process.execPath, ['--import', 'tsx', 'scripts/sandbox.ts'], {
    env: { ...process.env, SANDBOX_DIR: folder },
  });
  [, kubeconfig] = await until(
    'the sandbox',
    () => /kubeconfig is (\S+)/.exec(sandbox.output.stdout),
    150_000,
  );
});
afterAll(() => sandbox?.stop('SIGINT'));

const timeless = (text) =>
  text.replaceAll(/\d{4}-\S+Z|\b(\d+[hms])+\b|(?<=pod datadog-)\w{5}/g, '*').replaceAll(/ +/g, ' ');

test("the README's tour explains a held node, and goes from init to open nodes", async () => {
  const tour = /## Tour\n(.*?)\n## /s.exec(readFileSync('README.md', 'utf8'))![1];
  const steps = [...tour.matchAll(/^\$ (.*)\n((?:(?!\$ |```).*\n)*)/gm)];
  expect(steps.length).toBeGreaterThan(10);
  for (const [, command, shown] of steps) {
    const output = async () => timeless((await run(...inShell(command))).stdout);
    // Only what watches the cluster may be run again.
    const once = /^taintkeeper (explain|status)/.test(command) ? undefined : timeless(await sh(command));
    await expect.poll(() => once ?? output(), { interval: 1000, timeout: 60_000 }).toBe(timeless(shown));
  }
});

describe('the Adopting page', () => {
  const scripts = new Map(
    readFileSync('docs/adopting.md', 'utf8')
      .split('\n## ')
      .map((text) => [text.split('\n')[0], [...text.matchAll(/```sh\n(.*?)```/gs)].map(([, code]) => code)]),
  );
  const follow = (title) => sh(scripts.get(title)!.join(''));
  const list = async (what) => JSON.parse(await sh(`kubectl get ${what} -o json`)).items;
  const generations = async (what) =>
    Object.fromEntries((await list(what)).map(({ metadata }) => [metadata.name, metadata.generation]));
  const gates = async () =>
    (await list('startupgates')).map(
      ({ metadata, spec }) => metadata.name + (spec.dryRun ? ' (dry run)' : ''),
    );
  const eventually = (read) => expect.poll(read, { interval: 1000, timeout: 90_000 });
  const openings = (node) =>
    sh(`kubectl get events --field-selector involvedObject.name=${node},reason=GateOpened`);
  const taintsOf = (node) => sh(`kubectl get node ${node} -o jsonpath='{.spec.taints[*].key}'`);
  const addWorker = (name, labels = {}) => {
    const node = nodeManifest(name, { labels: { 'eks.amazonaws.com/nodegroup': 'workers', ...labels } });
    return sh(`echo '${JSON.stringify({ apiVersion: 'v1', kind: 'Node', ...node })}' | kubectl create -f -`);
  };
  const AUTOSCALING = 'nodepools,deployments -n autoscaler';
  let untouched;

  beforeAll(async () => {
    // Undoes the tour.
    await sh(`helm rollback taintkeeper 1 -n taintkeeper; kubectl label node worker-3 broken-
      kubectl create namespace autoscaler
      kubectl create clusterrole autoscaler --verb update,patch --resource nodes
      kubectl create clusterrolebinding autoscaler --clusterrole autoscaler --serviceaccount autoscaler:default
      kubectl create deployment cluster-autoscaler -n autoscaler --image autoscaling/cluster-autoscaler:v1.34.0 \
        -- ./cluster-autoscaler --cloud-provider=aws`);
    untouched = await generations(AUTOSCALING);
  });
  afterAll(() =>
    sh(
      'kubectl delete nodes worker-4 worker-5 worker-6 --ignore-not-found; kubectl delete deployments -n autoscaler --all',
    ),
  );

  test('goes from init --all to gated nodes, and changes no NodePool and no autoscaler flag', async () => {
    await follow('Propose');
    expect(await follow('Rehearse')).toContain('Cold start: starts');
    await follow('A dry run');
    expect(await gates()).toContain('all-agents (dry run)');

    await follow('One pool');
    const newNode = async () => (await list('nodes -l karpenter.sh/nodepool=general'))[0]?.metadata.name;
    await eventually(async () => openings(await newNode())).toMatch(
      /all-agents removed readiness.k8s.io\/taintkeeper.*falcon-system\/falcon-sensor/,
    );

    await follow('The fleet');
    await addWorker('worker-4');
    await eventually(() => openings('worker-4')).toMatch(
      /all-agents removed startup-taint.cluster-autoscaler.*falcon-system\/falcon-sensor/,
    );
    const diagnosis = await sh('taintkeeper doctor || true');
    expect(diagnosis).toContain('ok    No Karpenter NodePool is misled');
    // Both ask Cluster Autoscaler for flags only for the taints that Cilium and the EBS driver had before.
    const flagsIn = (text) => text.match(/--startup-taint=\S+/g).toSorted();
    expect(flagsIn(readFileSync(`${folder}/fleet.yaml`, 'utf8'))).toEqual(flagsIn(diagnosis));
    expect(diagnosis).not.toMatch(/--startup-taint=.*taintkeeper|looks like an autoscaler/);
    await follow('When a pool must change');
    expect(await generations(AUTOSCALING)).toEqual(untouched);
  });

  test('adds a gate that restarts no other agent', async () => {
    const before = await generations('daemonsets -A');
    await follow('Another agent');
    await addWorker('worker-5');
    await eventually(() => openings('worker-5')).toContain('monitoring/node-exporter');
    expect(await generations('daemonsets -A')).toEqual({ ...before, 'node-exporter': 2 });
  });

  test('has a way back that opens a waiting node, and restarts no agent', async () => {
    await addWorker('worker-6', { broken: '' });
    await eventually(() => sh('taintkeeper explain worker-6 || true')).toContain('CrashLoopBackOff');
    expect(await taintsOf('worker-6')).toContain('/taintkeeper');
    const before = await generations('daemonsets -A');

    await follow('The way back');
    await eventually(() => taintsOf('worker-6')).toBe('');
    expect(await gates()).toEqual(['datadog']);
    expect(await generations('daemonsets -A')).toEqual(before);
    expect(await generations(AUTOSCALING)).toEqual(untouched);
  });
});

test('the Remediation page empties a node whose pods a budget holds back', async () => {
  const [, script] = /## Try it\n.*?```sh\n(.*?)```/s.exec(readFileSync('docs/remediation.md', 'utf8'))!;
  const output = await sh(script);
  expect(output).toContain('noderemediation.taintkeeper.dev/worker-1 condition met');
  expect(await sh('kubectl get events --field-selector involvedObject.name=worker-1')).toContain('shop/web');
  expect(await sh('kubectl get pods -n shop -o wide')).not.toContain('worker-1');
});

test("the API server takes init's policies, and the chart renders the same from its values", async () => {
  const others = resolve('test/fixtures/other-projects.yaml');
  const init = `taintkeeper init examples/node-pools.yaml ${others} ${resolve('test/fixtures/agents')}/*.yaml`;
  const stored = async (manifests) => {
    const { items } = JSON.parse(
      await sh(`${manifests} | kubectl apply --server-side --force-conflicts --dry-run=server -o json -f -`),
    );
    const policies = items.filter(({ kind }) => kind !== 'PlacementPolicy');
    return Object.fromEntries(policies.map(({ kind, metadata, spec }) => [`${kind}/${metadata.name}`, spec]));
  };
  const [applied, rendered] = await Promise.all([
    stored(init),
    stored(`${init} -o values | helm template taintkeeper deploy/chart -s templates/policies.yaml -f -`),
  ]);
  expect(Object.keys(applied)).toHaveLength(13);
  expect(rendered).toEqual(applied);
});

test('init translates the NodeFeatureRules that OpenShift serves', async () => {
  const apiVersion = 'nfd.openshift.io/v1alpha1';
  const apply = (object) => sh(`echo '${JSON.stringify(object)}' | kubectl apply -f -`);
  await apply({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'nodefeaturerules.nfd.openshift.io' },
    spec: {
      group: 'nfd.openshift.io',
      scope: 'Namespaced',
      names: { kind: 'NodeFeatureRule', plural: 'nodefeaturerules' },
      versions: [
        {
          name: 'v1alpha1',
          served: true,
          storage: true,
          schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
        },
      ],
    },
  });
  await sh('kubectl wait crd nodefeaturerules.nfd.openshift.io --for condition=Established');
  const term = { feature: 'kernel.loadedmodule', matchExpressions: { dummy: { op: 'Exists' } } };
  const taints = [{ key: 'example.com/dummy', effect: 'NoSchedule' }];
  const rules = [{ name: 'large', taints, matchFeatures: Array.from({ length: 18 }, () => term) }];
  await apply({ apiVersion, kind: 'NodeFeatureRule', metadata: { name: 'openshift' }, spec: { rules } });
  await expect
    .poll(() => sh('taintkeeper init | kubectl apply --dry-run=server -f - || true'), { timeout: 20_000 })
    .toContain('nodetaintrule.taintkeeper.dev/openshift created');
});

test('init works where taintkeeper is not installed', async () => {
  await sh('helm uninstall taintkeeper -n taintkeeper; kubectl delete -f deploy/chart/crds');
  expect(await sh('taintkeeper init -o values')).toContain('- name: cilium\n    namespace: kube-system\n');
});

test("init and plan say that they leave out Karpenter's Provisioners", async () => {
  const warnings = () =>
    sh('(taintkeeper init; taintkeeper plan || true) 2>&1 >/dev/null | grep Karpenter || true');
  expect(await warnings()).toBe('');
  await sh(`kubectl create -f ${resolve('test/fixtures/provisioner-crd.yaml')}`);
  await expect.poll(warnings, { timeout: 20_000 }).toMatch(/^(warning: Karpenter's Provisioners.*\n?){2}$/);
});

test('the sandbox cleans up', async () => {
  await sandbox.stop('SIGINT');
  expect([kubeconfig, join(folder, 'env')].map((file) => existsSync(file))).toEqual([false, false]);
});
