// Starts the servers that answer reviews. Peers are installed into .cache/ on first use.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { defaultPolicies } from '../src/policy/defaults.ts';
import { issueCa, issueServing } from '../src/tls/issue.ts';
import { app, gate, placement, pod, policy } from '../test/builders.ts';
import { condaBin } from '../test/harness/binaries.ts';
import { startCluster } from '../test/harness/cluster.ts';
import { foreignCrd } from '../test/harness/foreign-crd.ts';
import { freePorts, scratchFolder, succeed } from '../test/harness/processes.ts';
import { INHERITED } from './objects.ts';
import { launch, launchTaintkeeper } from './process.ts';

const PEERS = join(import.meta.dirname, 'peers');
const PEPR = resolve(import.meta.dirname, '../.cache/pepr');

/** The two defaults, and others for other teams' pods. The gates share the agent's taint, so the answer stays the same. */
function manyPolicies(count) {
  const defaults = defaultPolicies('default').map(({ kind, name, spec }: any) => policy(kind, name, spec));
  const others = Array.from({ length: count - defaults.length }, (_, index) => {
    const name = `team-${index}`;
    if (index % 10 === 0)
      return gate(name, { taint: defaults[0].spec.taint, nodeSelector: { matchLabels: { team: name } } });
    const targets = [{ namespace: name }, app(name), { namespaceSelector: { matchLabels: { team: name } } }];
    return placement(name, { targets: [targets[index % 3]] });
  });
  return { apiVersion: 'v1', kind: 'List', items: [...defaults, ...others] };
}

export async function prepareContenders() {
  const folder = scratchFolder().path;
  const write = (name, content) => {
    writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content), {
      mode: 0o600,
    });
    return join(folder, name);
  };
  const ca = await issueCa(Date.now(), 86_400_000);
  const pair = await issueServing(ca, ['127.0.0.1'], Date.now(), 86_400_000);
  const [cert, key] = [write('tls.crt', pair.cert), write('tls.key', pair.key)];
  const operator = write('operator.json', pod('operator', { spec: { nodeSelector: INHERITED } }));
  const args = [`--tls-cert=${cert}`, `--tls-key=${key}`, `--operator-pod=${operator}`];
  const taintkeeper = (...flags) => launchTaintkeeper([...args, ...flags]);
  const [opaPort, peprPort] = await freePorts(2);

  return {
    ca: ca.cert,
    write,
    taintkeeper,
    builtIn(checkout) {
      const program = resolve(checkout, 'dist/taintkeeper.js');
      if (!existsSync(program))
        throw new Error(`${program} does not exist. Run \`npm run build\` in ${checkout}.`);
      return launchTaintkeeper(args, {}, undefined, program);
    },
    withManyPolicies: () => taintkeeper(`--policy=${write('policies.json', manyPolicies(1000))}`),
    async bare(...mode) {
      const [port] = await freePorts(1);
      const served = launch(process.execPath, [join(PEERS, 'bare-server.mjs'), port, cert, key, ...mode]);
      return { ...served, port, path: '/', patchesNothing: true };
    },
    opa() {
      const flags = [
        '--server',
        '--skip-version-check',
        `--addr=127.0.0.1:${opaPort}`,
        `--tls-cert-file=${cert}`,
        `--tls-private-key-file=${key}`,
      ];
      return {
        ...launch(join(condaBin('opa', ['opa=1.17'], ['opa']), 'opa'), [
          'run',
          ...flags,
          join(PEERS, 'policy.rego'),
        ]),
        port: opaPort,
        path: '/',
      };
    },
    /** Pepr answers only once it has read its store from a cluster. */
    async pepr() {
      if (!existsSync(join(PEPR, 'node_modules/pepr'))) {
        mkdirSync(PEPR, { recursive: true });
        await succeed('npm', ['install', '--prefix', PEPR, '--ignore-scripts', 'pepr@1.1.4']);
      }
      const cluster = await startCluster({ controllers: false, proxy: false });
      await cluster.kubectl(['create', 'namespace', 'pepr-system']);
      await foreignCrd(cluster, 'pepr.dev/v1', 'PeprStore', 'Namespaced');
      const env = {
        KUBECONFIG: cluster.kubeconfig,
        NODE_PATH: join(PEPR, 'node_modules'),
        SSL_CERT_PATH: cert,
        SSL_KEY_PATH: key,
        PEPR_API_PATH: 'bench',
      };
      const served = launch(process.execPath, [join(PEERS, 'pepr-module.cjs'), peprPort], env);
      return {
        ...served,
        port: peprPort,
        path: '/mutate/bench',
        stop: () => served.stop().then(() => cluster.stop()),
      };
    },
  };
}
