// What the leader spends on DaemonSets and namespaces that no policy concerns, while every node waits at a gate.
import { setTimeout as sleep } from 'node:timers/promises';
import { paths } from '../src/kube/paths.ts';
import { daemonSet } from '../test/builders.ts';
import { report } from './figures.ts';

const CHANGES = 100;

export async function unrelatedChanges(fleet, replica) {
  const { api, names } = fleet;
  const [namespace, name] = ['default', `unrelated-${names.length}`];
  await api.create(paths.daemonSets({ namespace }), daemonSet(name));
  await api.create(paths.namespaces(), { metadata: { name } });
  const path = paths.daemonSets({ namespace, name });
  const labelled = (turn) => ({ metadata: { labels: { turn: String(turn) } } });
  const changes = {
    'a DaemonSet': (turn) => api.patch(path, 'merge', { spec: { template: labelled(turn) } }),
    'its status': (turn) => api.patch(`${path}/status`, 'merge', { status: { numberReady: turn } }),
    'a namespace': (turn) => api.patch(paths.namespaces({ name }), 'merge', labelled(turn)),
  };
  const plans = () => replica.metric(/^taintkeeper_node_plans_total/);
  for (const [what, change] of Object.entries(changes)) {
    const [plansBefore, cpuBefore] = [await plans(), replica.cpuMs()];
    for (let turn = 0; turn < CHANGES; turn++) await change(turn);
    await sleep(1000);
    const label = `for a change to ${what}, at ${names.length} nodes`;
    report(`CPU ms ${label}`, [(replica.cpuMs() - cpuBefore) / CHANGES], 2);
    report(`node plans ${label}`, [((await plans()) - plansBefore) / CHANGES], 2);
  }
}
