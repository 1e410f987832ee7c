// Work is counted, which takes a server whose every event the test sends itself.
import { setMaxListeners } from 'node:events';
import { expect, test, vi } from 'vitest';
import { NodeLoop } from '../../src/controller/nodes/loop.ts';
import { reportFor } from '../../src/controller/reports.ts';
import { EVERYTHING } from '../../src/model/daemon-sets.ts';
import { WHITELIST_ANNOTATION } from '../../src/policy/names.ts';
import { ClusterState } from '../../src/state/cluster-state.ts';
import { LeaderCache } from '../../src/state/leader-cache.ts';
import { DEFAULT_SETTINGS } from '../../src/model/view.ts';
import {
  app,
  daemonSet,
  gate,
  gateTaint,
  modules,
  nodeFeature,
  placement,
  pod,
  rule,
  term,
} from '../builders.ts';
import { nodeManifest } from '../harness/kubelet.ts';
import { until } from '../harness/processes.ts';
import { fakeApi } from '../kube/fake-api.ts';

const stored = (object) => ({ ...object, metadata: { uid: object.metadata.name, ...object.metadata } });
const many = (make) => Array.from({ length: 50 }, (_, index) => make(`n${index}`));
const team = (name) => ({ namespaceSelector: { matchLabels: { team: name } } });
const namespace = (name, labels = {}, annotations = {}) => ({ metadata: { name, labels, annotations } });
const WHITELIST = { [WHITELIST_ANNOTATION]: '[{"key":"a","operator":"Exists"}]' };
const reading = (module, generation) => {
  const matchFeatures = [term('kernel.loadedmodule', module, 'Exists')];
  return {
    ...rule('r', ['example.com/r:NoSchedule'], { matchFeatures }),
    metadata: { name: 'r', generation },
  };
};

async function startCache(gateSpec = {}, ...otherGates) {
  const lists = {
    nodes: many((name) => nodeManifest(name, { taints: [gateTaint('g')] })),
    daemonsets: many(daemonSet),
    pods: many((name) => pod(name, { spec: { nodeName: name } })),
    nodefeatures: [nodeFeature('n0', modules('first', 'second'))],
    nodetaintrules: [reading('first', 1)],
    startupgates: [
      {
        ...gate('g', {
          agents: [app('g'), team('agents')],
          tolerate: [app('dns'), team('helpers')],
          ...gateSpec,
        }),
        status: {
          trustedNamespaces: ['g', 'dns'].map((name) => ({
            podSelector: `app=${name}`,
            namespaces: ['default'],
          })),
        },
      },
      ...otherGates,
    ],
    placementpolicies: [placement('p', { source: team('source'), targets: [team('targets')] })],
  };
  const watches = {};
  const context = {
    ...(await fakeApi(({ request, query, reply, response }) => {
      const resource = request.url.split('?')[0].split('/').at(-1);
      if (query.watch) watches[resource] = response;
      else reply(200, { metadata: { resourceVersion: '1' }, items: (lists[resource] ?? []).map(stored) });
    })),
    watchTimeoutMs: 60_000,
    now: () => 0,
  };
  setMaxListeners(0, context.signal);
  const state = new ClusterState(context, pod('own'), { enableTaints: true });
  void state.run(context.signal);
  await state.ready;
  const removed = [{ policy: 'StartupGate/removed', taint: gateTaint('removed'), agents: [app('removed')] }];
  const cache = new LeaderCache(context, state, DEFAULT_SETTINGS, () => removed);
  void cache.run(context.signal);
  const warm = () => until('the cache', () => cache.isWarm && cache.features.synced);
  await warm();
  await until('the watches', () =>
    ['daemonsets', 'namespaces', 'nodetaintrules'].every((each) => watches[each]),
  );

  const send = (resource, object) =>
    watches[resource].write(`${JSON.stringify({ type: 'MODIFIED', object: stored(object) })}\n`);
  const [emitted, sourcesEmitted, looks] = [
    vi.spyOn(cache, 'emit'),
    vi.spyOn(state, 'emit'),
    vi.spyOn(state, 'namespaceLabels'),
  ];
  /** The kinds of work that a change sets off, and how many objects were matched for it. */
  async function workFor(resource, object) {
    vi.clearAllMocks();
    const store =
      resource === 'namespaces'
        ? () => state.namespaceLabels('last')
        : () => cache.allDaemonSets.get('last/last');
    const mark = { mark: String(Math.random()) };
    send(resource, object);
    send(
      resource,
      resource === 'namespaces'
        ? namespace('last', mark)
        : daemonSet('last', { namespace: 'last', labels: mark }),
    );
    await until('the change', () => JSON.stringify(store() ?? '').includes(mark.mark));
    const events = [...emitted.mock.calls, ...sourcesEmitted.mock.calls].map(([event]) => String(event));
    const work = {
      events: [...new Set(events)].filter((event) => event !== 'namespace').toSorted(),
      looks: looks.mock.calls.filter(([name]) => name !== 'last').length,
    };
    // The change may have started a watch, whose list would count as work for the next change.
    await warm();
    return work;
  }
  await workFor('daemonsets', daemonSet('n0'));
  return { cache, state, send, workFor };
}

test('a DaemonSet that no policy names costs no plan, no status and no look at another', async () => {
  const { cache, workFor } = await startCache();
  expect(await workFor('daemonsets', { ...daemonSet('n1'), status: { numberReady: 3 } })).toEqual({
    events: [],
    looks: 0,
  });
  const relabelled = await workFor('daemonsets', daemonSet('n1', { labels: { version: '2' } }));
  expect(relabelled.events).toEqual([]);
  expect(relabelled.looks).toBeLessThan(10);

  expect(cache.daemonSets(EVERYTHING)).toHaveLength(51);
  const added = await workFor('daemonsets', daemonSet('new'));
  expect(added.events).toEqual(['bystander']);
  expect(added.looks).toBeLessThan(10);
  expect(cache.daemonSets(EVERYTHING)).toHaveLength(52);
});

test('a DaemonSet that a policy names, or named, wakes what depends on it, but its status does not', async () => {
  const { workFor } = await startCache();
  const eventsFor = async (object) => (await workFor('daemonsets', object)).events;
  expect(await eventsFor(daemonSet('dns'))).toEqual(['daemonSets', 'node']);
  expect(await eventsFor(daemonSet('dns', { labels: { app: 'other' } }))).toEqual(['daemonSets', 'node']);
  expect(await eventsFor(daemonSet('removed'))).toEqual(['all', 'daemonSets', 'node']);
  expect(await eventsFor(daemonSet('g'))).toEqual(['all', 'daemonSets', 'node']);
  await workFor('daemonsets', daemonSet('n0'));
  expect(await eventsFor({ ...daemonSet('g'), status: { numberReady: 3 } })).toEqual([]);
});

test('a gate that a dry run would put in a cycle still has its nodes woken', async () => {
  const { workFor } = await startCache({ after: ['dry'] }, gate('dry', { after: ['g'], dryRun: true }));
  expect((await workFor('daemonsets', daemonSet('dns'))).events).toEqual(['daemonSets', 'node']);
});

test('a namespace costs nothing unless a selector gains or loses it, or its whitelist meets a policy', async () => {
  const { workFor } = await startCache();
  const eventsFor = async (...args: [string, object?, object?]) =>
    (await workFor('namespaces', namespace(...args))).events;
  for (const each of [namespace('a'), namespace('a', { team: 'other' }), namespace('a', {}, WHITELIST)])
    expect(await workFor('namespaces', each)).toEqual({ events: [], looks: 0 });

  expect(await eventsFor('b', { team: 'agents' })).toEqual(['all', 'daemonSets', 'node']);
  expect(await eventsFor('b', { team: 'agents', cost: 'centre' })).toEqual([]);
  expect(await eventsFor('b')).toEqual(['all', 'daemonSets', 'node']);
  expect(await eventsFor('c', { team: 'helpers' })).toEqual(['daemonSets', 'node']);
  expect(await eventsFor('d', { team: 'source' })).toEqual(['sources']);
  expect(await eventsFor('e', { team: 'targets' })).toEqual([]);
  expect(await eventsFor('e', { team: 'targets' }, WHITELIST)).toEqual(['daemonSets']);
  await workFor('daemonsets', daemonSet('dns', { namespace: 'f' }));
  expect(await eventsFor('f', {}, WHITELIST)).toEqual(['daemonSets']);
  expect(await eventsFor('f')).toEqual(['daemonSets']);
});

test('an edited rule that reads another element sees no NodeFeature until they are listed again', async () => {
  const { cache, state, send } = await startCache();
  const kept = () => cache.view().nodeFeatures('n0')?.[0]?.features.get('kernel.loadedmodule')?.maps;
  expect(kept()).toEqual([{ first: null }]);
  const atOnce = new Promise((resolve) => state.once('policies', () => resolve(kept())));
  send('nodetaintrules', reading('second', 2));
  expect(await atOnce).toBeUndefined();
  await expect.poll(kept).toEqual([{ second: null }]);
});

test('while NodeFeatures are listed again, only the statuses of the rules that read them wait', async () => {
  const { cache, state, send } = await startCache();
  const reported = () => {
    const health = { faults: [] };
    const context: any = { health, publisher: { knownGates: [] } };
    const nodes = new NodeLoop(context, cache);
    cache.removeAllListeners();
    const scope = { isCurrent: true, findings: [] };
    const loops: any = { state, cache, nodes, health, scope, repair: { findings: [] } };
    const policies = state.allStored(['StartupGate', 'NodeTaintRule']);
    return policies.filter((policy) => reportFor(policy, loops)).map(({ id }) => id);
  };
  expect(reported()).toEqual(['StartupGate/g', 'NodeTaintRule/r']);
  const atOnce = new Promise((resolve) => state.once('policies', () => resolve(reported())));
  send('nodetaintrules', reading('second', 2));
  expect(await atOnce).toEqual(['StartupGate/g']);
  await expect.poll(reported).toEqual(['StartupGate/g', 'NodeTaintRule/r']);
});
