// `npm run bench [SUITE...]`. docs/performance.md describes the method.
import { cpus, totalmem } from 'node:os';
import { KUBERNETES_VERSION } from '../test/harness/binaries.ts';
import { allAgents } from './all-agents.ts';
import { apiLatency } from './api-latency.ts';
import { audit } from './audit.ts';
import { commands } from './commands.ts';
import { drain } from './drain.ts';
import { limits } from './limits.ts';
import { nodes } from './nodes.ts';
import { plan } from './plan.ts';
import { NODE_FLAGS } from './process.ts';
import { memory, reviews } from './reviews.ts';
import { tenant } from './tenant.ts';
import { unrelatedPods } from './unrelated-pods.ts';

const SUITES = {
  reviews,
  memory,
  limits,
  api: apiLatency,
  unrelated: unrelatedPods,
  nodes,
  agents: allAgents,
  drain,
  plan,
  commands,
  audit,
  tenant,
};
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SUITES);
const unknown = chosen.find((name) => !Object.hasOwn(SUITES, name));
if (unknown) {
  console.error(`There is no suite ${unknown}. Choose from: ${Object.keys(SUITES).join(', ')}`);
  process.exit(2);
}
// The harness stops its processes when this one exits.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const machine = `${cpus().length} x ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(
  `${machine}; Node.js ${[process.version, ...NODE_FLAGS].join(' ')}; Kubernetes ${KUBERNETES_VERSION}. Medians, with (lowest to highest).`,
);
for (const name of chosen) {
  console.log(`\n## ${name}`);
  await SUITES[name]();
}
process.exit();
