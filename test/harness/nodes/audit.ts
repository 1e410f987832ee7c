// What `audit` says of one real node, and what happened there by the containers' own account.
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { run, scratchFolder, succeed, until } from '../processes.ts';
import { ROOT } from './prerequisites.ts';

/** A copy of its own, because other checks rebuild dist/ while the real nodes run. */
async function buildProgram() {
  const { path } = scratchFolder();
  for (const folder of ['src', 'node_modules']) symlinkSync(join(ROOT, folder), join(path, folder));
  await succeed(process.execPath, [join(ROOT, 'scripts/build.mjs')], { cwd: path });
  return join(path, 'dist/taintkeeper.js');
}
let program: Promise<string> | undefined;

export async function auditOf(cluster, node, agent, ...flags) {
  const args = ['--kubeconfig', cluster.kubeconfig, '-o', 'json', '--group-by', 'kubernetes.io/hostname'];
  const command = [await (program ??= buildProgram()), 'audit', ...args, ...flags];
  const { code, stdout, stderr } = await run(process.execPath, command);
  if (!stdout) throw new Error(`audit exited with ${code}: ${stderr}`);
  const { agents, groups, exposed } = JSON.parse(stdout);
  const isOfAgent = (name) => name === `default/${agent}`;
  return {
    code,
    agent: agents.find(({ name }) => isOfAgent(name)),
    wait: groups.find(({ name }) => name === node.name).waitSeconds?.max,
    /** By the pod's name. */
    exposed: Object.fromEntries(
      exposed
        .filter((each) => each.node === node.name && isOfAgent(each.agent))
        .map(({ pod, cause, seconds }) => [pod.replace('default/', ''), { cause, seconds }]),
    ),
  };
}

/** Kubernetes keeps whole seconds, so two things in the same second have no order. */
export async function nextSecond() {
  const second = Math.floor(Date.now() / 1000);
  await until('the next second', () => Date.now() >= (second + 1) * 1000);
}

/** When a container wrote that it had `started` or was `ready`, and by when Kubernetes had said so too. */
export async function momentOf(cluster, node, app, event: 'started' | 'ready', signal = app) {
  const at = await until(`${signal} to be ${event}`, () => node.timeOf(`${signal}.${event}`));
  await until(`the status of ${app}`, async () => {
    const pod = await cluster.podOn(node, app);
    return event === 'ready' ? cluster.isReady(pod) : pod.status.phase === 'Running';
  });
  const reportedBy = Date.now();
  await nextSecond();
  return { at, reportedBy };
}

/** When a Node was created and turned Ready, by its own timestamps. */
export async function startOf(cluster, node) {
  const { metadata, status } = await cluster.getNode(node);
  const { lastTransitionTime } = status.conditions.find(({ type }) => type === 'Ready');
  const createdAt = Date.parse(metadata.creationTimestamp);
  return {
    created: { at: createdAt, reportedBy: createdAt },
    ready: { at: Date.parse(lastTransitionTime), reportedBy: node.seenReadyAt },
  };
}

/** Matches the seconds between two moments, give or take the rounding and how long each took to be reported. */
export function secondsBetween(from, to) {
  const [least, most] = [to.at - from.reportedBy, to.reportedBy - from.at].map((ms) => ms / 1000);
  const isClose = (seconds) => seconds >= least - 2 && seconds <= most + 2;
  return expect.toSatisfy(isClose, `about ${(to.at - from.at) / 1000} s`);
}
