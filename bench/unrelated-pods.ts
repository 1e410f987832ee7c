// What the registration costs a pod that no policy matches.
import { setTimeout as sleep } from 'node:timers/promises';
import { paths } from '../src/kube/paths.ts';
import { PRESETS } from '../src/policy/presets.ts';
import { CHART_SELECTOR, isMuted, wideEntries } from '../src/registration/registration.ts';
import { until } from '../test/harness/processes.ts';
import { benchCluster } from './cluster.ts';
import { interleave, median, ratios, report, ROUNDS } from './figures.ts';
import { benchPod } from './objects.ts';

const REGISTRATION = paths.webhooks({ name: 'taintkeeper' });
const [TURNS, WARM_UP, CREATES] = [6, 10, 50];
/** For the API server to take up a new registration. */
const SPREAD_MS = 100;

export async function unrelatedPods() {
  const presets = PRESETS.map(({ name }) => name);
  const cluster = await benchCluster({ presets, webhook: { failurePolicy: 'Fail' } });
  const { api } = cluster;
  const replica = await cluster.launchReplica();
  const narrow = await until('the narrow registration', async () => {
    const registration = await api.get(REGISTRATION);
    return registration.webhooks.some(isMuted) && registration;
  });
  console.log(`${narrow.webhooks.length} entries`);
  const asAll = { annotations: { [CHART_SELECTOR]: null } };
  const registrations = {
    none: { metadata: asAll, webhooks: [] },
    Policies: { metadata: { annotations: narrow.metadata.annotations }, webhooks: narrow.webhooks },
    All: { metadata: asAll, webhooks: wideEntries(narrow) },
  };
  const example = benchPod('default');
  const pod = { ...example, metadata: { ...example.metadata, labels: { app: 'web', team: 'shop' } } };

  async function timeUnder(name) {
    await api.patch(REGISTRATION, 'merge', registrations[name]);
    await sleep(SPREAD_MS);
    const times: number[] = [];
    while (times.length < WARM_UP + CREATES) {
      const started = performance.now();
      await cluster.admit(pod);
      times.push(performance.now() - started);
    }
    return median(times.slice(WARM_UP));
  }
  async function compare(state, scopes) {
    const rounds: any[] = [];
    while (rounds.length < ROUNDS) rounds.push(await interleave(['none', ...scopes], timeUnder, TURNS));
    const of = (name) => rounds.map((times) => median(times[name]));
    report(`${state}: a dry-run create with no webhook, ms`, of('none'), 2);
    for (const scope of scopes) report(`${state}: ${scope} / no webhook`, ratios(of(scope), of('none')), 2);
  }

  await interleave(Object.keys(registrations), timeUnder, TURNS);
  await compare('a replica answers', ['Policies', 'All']);
  await replica.stop();
  await compare('no replica answers', ['Policies']);
  await cluster.stop();
}
