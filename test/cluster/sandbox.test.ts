import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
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

test('the Adopting page goes through a dry run, one pool and the fleet, and back', async () => {
  const sections = readFileSync('docs/adopting.md', 'utf8').split('\n## ').slice(1);
  const scripts = new Map(
    sections.map((text) => [
      text.split('\n')[0],
      [...text.matchAll(/```sh\n(.*?)```/gs)].map(([, code]) => code),
    ]),
  );
  const follow = (title) => sh(scripts.get(title)!.join(''));
  const gates = () =>
    sh(`kubectl get startupgates -o jsonpath='{range .items[*]}{.metadata.name}={.spec.dryRun} {end}'`);
  const gatedPools = () =>
    sh(
      `kubectl get nodepools -o jsonpath='{range .items[*]}{.metadata.name}={.spec.template.spec.startupTaints[*].effect} {end}'`,
    );
  expect([...scripts.keys()]).toEqual([
    'Propose',
    'Rehearse',
    'A dry run',
    'One pool',
    'The fleet',
    'The way back',
  ]);

  // Undoes the tour.
  await sh(scripts.get('The way back')!.at(-1));
  const before = await Promise.all([gates(), gatedPools()]);
  expect(before).toEqual(['datadog=false ', 'general=NoExecute NoExecute gpu=NoExecute NoExecute windows= ']);

  await follow('Propose');
  expect(await follow('Rehearse')).toContain('Cold start: starts');
  await follow('A dry run');
  expect(await gates()).toBe(
    'aws-ebs-csi=true cilium=true crowdstrike-falcon=true datadog=false nvidia-gpu-operator=true ',
  );

  await follow('One pool');
  expect(await gatedPools()).toBe('general=NoExecute NoExecute NoSchedule gpu=NoExecute NoExecute windows= ');
  await expect
    .poll(() => sh('kubectl get events --field-selector involvedObject.name=general-3,reason=GateOpened'), {
      interval: 1000,
    })
    .toContain('Ready: falcon-system/falcon-sensor');

  await follow('The fleet');
  expect(await gates()).toBe(
    'aws-ebs-csi=false cilium=false crowdstrike-falcon=false datadog=false nvidia-gpu-operator=false ',
  );
  await follow('The way back');
  expect(await Promise.all([gates(), gatedPools()])).toEqual(before);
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
