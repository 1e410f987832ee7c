import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { nodeManifest } from '../harness/kubelet.ts';
import { sectionsOf } from '../harness/manual.ts';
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

const list = async (what) => JSON.parse(await sh(`kubectl get ${what} -o json`)).items;
const eventually = (read) => expect.poll(read, { interval: 1000, timeout: 90_000 });
const taintsOf = (node) => sh(`kubectl get node ${node} -o jsonpath='{.spec.taints[*].key}'`);
const patch = (object, spec) => sh(`kubectl patch ${object} --type merge -p '${JSON.stringify({ spec })}'`);

/** Masks what differs from run to run: counts of pods, whether a drain is Degraded yet, times, and the ends of pods' names. */
const steadyLines = (text) =>
  text
    .replaceAll(/^\d+(?= pods started)|(?<=(checkout|NoExecute +false) +)\d+|(?<=Draining +)\w+/gm, '*')
    .replaceAll(/\d{4}-\S+Z|\b(\d+[hms])+\b|(?<=pod datadog-)\w{5}/g, '*')
    .replaceAll(/ +/g, ' ')
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);

/** A section of the manual. Its `sh` blocks change the cluster, and its `console` blocks show lines of some output. */
function section(page, anchor) {
  const text = sectionsOf(page).get(anchor)!;
  const blocks = (language) =>
    [...text.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 'gs'))].map(([, code]) => code);
  return {
    scripts: blocks('sh'),
    async expectOutput(index = 0) {
      for (const step of blocks('console')[index].split(/^\$ /m).slice(1)) {
        const [command, ...shown] = step.split('\n');
        const printed = async () => steadyLines((await run(...inShell(command))).stdout);
        await eventually(printed).toEqual(expect.arrayContaining(steadyLines(shown.join('\n'))));
      }
    },
  };
}

test("the README's tour finds pods that beat the sensor, and gates a new node until it is Ready", async () => {
  const tour = section('README.md', 'tour');
  await tour.expectOutput(0);
  await sh(tour.scripts[0]);
  await tour.expectOutput(1);
  expect(await taintsOf('general-2')).toBe('');
});

const about = (anchor) => section('docs/troubleshooting.md', anchor);
const doctor = () => sh('taintkeeper doctor || true');

describe('the Troubleshooting page', () => {
  test('explains a stuck node, and opens it', async () => {
    const page = about('a-node-is-stuck');
    await page.expectOutput();
    const [open, restore] = page.scripts;
    await sh(open);
    await sh('kubectl taint node worker-3 agent.datadoghq.com/not-ready=presence:NoSchedule');
    await eventually(() => taintsOf('worker-3')).toBe('');
    await sh(restore);
    expect(await sh('taintkeeper status -o json || true')).not.toContain('HeldOpen');
  });

  test('shows that taintkeeper is down, and opens a node without it', async () => {
    const page = about('taintkeeper-is-down');
    await sh('kubectl scale deployment taintkeeper -n taintkeeper --replicas 0');
    await page.expectOutput();
    await sh('kubectl taint node worker-3 agent.datadoghq.com/not-ready=presence:NoSchedule');
    expect(await sh(page.scripts[0])).toMatch(/worker-3 +agent.datadoghq.com\/not-ready/);
    expect(await taintsOf('worker-3')).toBe('');
    await sh('kubectl scale deployment taintkeeper -n taintkeeper --replicas 2');
    await eventually(doctor).not.toMatch(/FAIL.*(leader|webhook)/);
  });

  test('shows a bad release of an agent, and rolls it back', async () => {
    const page = about('an-agents-release-is-bad');
    await sh('kubectl delete node worker-3; kubectl set image daemonset/datadog -n datadog main=broken');
    await page.expectOutput();
    expect(await sh(page.scripts[0])).toContain('successfully rolled out');
    expect((await run(...inShell(page.scripts[1]))).stdout).toContain('datadog/datadog');
  });

  test('finds the NodePool for which Karpenter launches too many nodes, and the printed fix works', async () => {
    await patch('startupgate sensor', { taint: { key: 'example.com/sensor' } });
    await about('too-many-nodes-were-launched').expectOutput();
    const [{ spec }] = await list('nodepools --field-selector metadata.name=general');
    await sh(/kubectl patch nodepools\S* general .*example.com\/sensor.*/.exec(await doctor())![0]);
    expect(await doctor()).not.toMatch(/NodePool general.*example.com\/sensor/);
    await patch('nodepool general', spec);
    await sh('kubectl delete startupgate sensor');
  });

  test('shows the budget that blocks a drain, and forces the drain', async () => {
    const page = about('a-drain-does-not-finish');
    await sh(`kubectl apply -f examples/web-with-budget.yaml; kubectl rollout status deployment/web -n shop`);
    await patch('pdb web -n shop', { minAvailable: 4 });
    const request = {
      apiVersion: 'taintkeeper.dev/v1alpha1',
      kind: 'NodeRemediation',
      metadata: { name: 'worker-1' },
    };
    await sh(`echo '${JSON.stringify(request)}' | kubectl create -f -`);
    await page.expectOutput();
    expect(await sh('kubectl get pods -n shop -o wide')).toContain('worker-1');
    await sh(page.scripts[0]);
    await eventually(() => sh('kubectl get pods -n shop -o wide')).not.toContain('worker-1');
    await sh('kubectl delete noderemediation worker-1; kubectl delete deployments,pdb web -n shop');
  });
});

const follow = (anchor) => sh(section('docs/adopting.md', anchor).scripts.join(''));

describe('the Adopting page', () => {
  const generations = async (what) =>
    Object.fromEntries((await list(what)).map(({ metadata }) => [metadata.name, metadata.generation]));
  const gates = async () =>
    (await list('startupgates')).map(
      ({ metadata, spec }) => metadata.name + (spec.dryRun ? ' (dry run)' : ''),
    );
  const openings = (node) =>
    sh(`kubectl get events --field-selector involvedObject.name=${node},reason=GateOpened`);
  const addWorker = (name, labels = {}) => {
    const node = nodeManifest(name, { labels: { 'eks.amazonaws.com/nodegroup': 'workers', ...labels } });
    return sh(`echo '${JSON.stringify({ apiVersion: 'v1', kind: 'Node', ...node })}' | kubectl create -f -`);
  };
  const AUTOSCALING = 'nodepools,deployments -n autoscaler';
  let untouched;

  beforeAll(async () => {
    await sh(`kubectl create namespace autoscaler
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
    await follow('propose');
    expect(await follow('rehearse')).toContain('Cold start: starts');
    await follow('a-dry-run');
    expect(await gates()).toContain('all-agents (dry run)');

    await follow('one-pool');
    const newNode = async () => (await list('nodes -l karpenter.sh/nodepool=general'))[0]?.metadata.name;
    await eventually(async () => openings(await newNode())).toMatch(
      /all-agents removed readiness.k8s.io\/taintkeeper.*falcon-system\/falcon-sensor/,
    );

    await follow('the-fleet');
    await sh('kubectl delete nodes gpu-1 windows-1');
    await eventually(() => openings('gpu-2')).toContain('nvidia-gpu-operator');
    await eventually(() => openings('windows-2')).toContain('all-agents');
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
    await follow('when-a-pool-must-change');
    expect(await generations(AUTOSCALING)).toEqual(untouched);
  });

  test('adds a gate that restarts no other agent', async () => {
    const before = await generations('daemonsets -A');
    await follow('another-agent');
    await addWorker('worker-5');
    await eventually(() => openings('worker-5')).toContain('monitoring/node-exporter');
    expect(await generations('daemonsets -A')).toEqual({ ...before, 'node-exporter': 2 });
  });

  test('has a way back that opens a waiting node, and restarts no agent', async () => {
    await addWorker('worker-6', { broken: '' });
    await eventually(() => sh('taintkeeper explain worker-6 || true')).toContain('CrashLoopBackOff');
    expect(await taintsOf('worker-6')).toContain('/taintkeeper');
    const before = await generations('daemonsets -A');

    await follow('the-way-back');
    await eventually(() => taintsOf('worker-6')).toBe('');
    expect(await gates()).toEqual(['datadog']);
    expect(await generations('daemonsets -A')).toEqual(before);
    expect(await generations(AUTOSCALING)).toEqual(untouched);
  });
});

test('the Remediation page empties a node whose pods a budget holds back', async () => {
  const [, script] = /## Try it\n.*?```sh\n(.*?)```/s.exec(readFileSync('docs/remediation.md', 'utf8'))!;
  // It tolerates NoExecute for five minutes, so a scheduler that is slow would put its replacement back on the node.
  await sh('kubectl scale deployment ebs-csi-controller -n kube-system --replicas 0');
  const output = await sh(script);
  expect(output).toContain('noderemediation.taintkeeper.dev/worker-1 condition met');
  expect(await sh('kubectl get events --field-selector involvedObject.name=worker-1')).toContain('shop/web');
  // The script lists the node's pods before it gives the node back. After that, a replacement may go there.
  expect(output).toMatch(/^kube-system +cilium-/m);
  expect(output).not.toMatch(/^shop +web-/m);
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
  // `kubectl wait` fails on a CRD that has no conditions yet.
  await until('the kind to be served', () => list('nodefeaturerules.nfd.openshift.io'));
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
