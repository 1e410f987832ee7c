import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { EventRecorder } from '../../controller/events.ts';
import { lead } from '../../controller/leader.ts';
import { controllerMetrics } from '../../controller/metrics.ts';
import { Publisher } from '../../controller/publisher.ts';
import { messageOf } from '../../kube/errors.ts';
import { Election } from '../../kube/lease.ts';
import { paths } from '../../kube/paths.ts';
import type { WatchContext } from '../../kube/reflector.ts';
import { aborted } from '../../kube/timing.ts';
import { WatchHealth } from '../../kube/watch-health.ts';
import { UsageError } from '../../policy/usage-error.ts';
import { ClusterState } from '../../state/cluster-state.ts';
import type { RawPod } from '../../state/trim-pod.ts';
import { InClusterCertificates } from '../../registration/ca-bundle.ts';
import { Standby } from '../../registration/standby.ts';
import { clusterFromPod } from '../../kube/kubeconfig.ts';
import { clusterInFiles } from '../find-cluster.ts';
import type { ServeFlags } from './flags.ts';
import type { Mode, Runtime } from './mode.ts';

const EVENT_FLUSH_MS = 5000;

export async function clusterMode(flags: ServeFlags, runtime: Runtime): Promise<Mode> {
  const { log, registry, certificate } = runtime;
  const { kubeconfig, serviceName, secretName, webhookName } = flags;
  const { client, namespace: contextNamespace } = kubeconfig
    ? clusterInFiles([kubeconfig])
    : clusterFromPod();
  const { now } = client;
  const namespace = flags.namespace ?? contextNamespace;
  const podName = flags.podName ?? (kubeconfig ? undefined : hostname());
  if (!namespace || !podName)
    throw new UsageError("give --namespace and --pod-name, to say which pod is taintkeeper's own");
  const ownPod = await client.get<RawPod>(paths.pods({ namespace, name: podName })).catch((error) => {
    throw new Error(
      `cannot read taintkeeper's own pod ${namespace}/${podName} (--namespace, --pod-name): ${messageOf(error)}`,
    );
  });

  const health = new WatchHealth();
  const context: WatchContext = {
    health,
    client,
    log,
    watchTimeoutMs: flags.watchTimeout,
    onWatchError: (resource) => runtime.metrics.watchErrors.inc({ resource }),
  };
  const { enableTaints = false, replaceNodes, maxRemediations, budgetRest, repair } = flags;
  const settings = { enableTaints, replaceNodes, repair, maxRemediations, budgetRestMs: budgetRest };
  const state = new ClusterState(context, ownPod, settings);
  const metrics = controllerMetrics(registry);
  const events = new EventRecorder({
    client,
    now,
    instance: podName,
    onError(error) {
      metrics.writeErrors.inc({ loop: 'events' });
      log.warn({ cause: messageOf(error) }, 'an Event was not recorded');
    },
  });
  // A restarted container must wait out its predecessor's lease like any other candidate.
  const identity = `${podName}_${randomBytes(4).toString('hex')}`;
  const publisher = new Publisher(identity, settings);
  metrics.source.stalledSeconds = () => publisher.stalledSeconds;
  const election = new Election({
    client,
    log,
    now,
    namespace,
    name: serviceName,
    identity,
    durationMs: flags.leaseDuration,
    annotations: (lease) => publisher.annotations(lease),
  });
  const standby = new Standby(context, webhookName);
  const ready = Promise.all([state.ready, standby.ready]);
  const elect = (signal: AbortSignal): Promise<void> =>
    election.run(
      (term) =>
        lead({
          ...context,
          ...term,
          state,
          metrics,
          events,
          now,
          settings,
          webhookName,
          health,
          publisher,
        }),
      signal,
    );
  const campaign = async (terminating: AbortSignal): Promise<void> => {
    await Promise.race([ready, aborted(terminating)]);
    await standby.whileOldest(elect, flags.leaseDuration, terminating);
    await events.flush(EVENT_FLUSH_MS);
  };

  return {
    admission: state,
    isStandingBy: () => !!standby.isStandingBy,
    ready,
    makeCertificates: () => {
      const lifetimes = { caMs: flags.caValidity, servingMs: flags.certValidity };
      const options = { namespace, serviceName, secretName, webhookName, lifetimes, now };
      const certificates = new InClusterCertificates(context, certificate, options);
      return Promise.resolve((signal) => certificates.run(signal));
    },
    async run({ terminating, stopped }) {
      await Promise.all([state.run(stopped), standby.run(stopped), campaign(terminating)]);
    },
    defaultShutdownDelayMs: 5000,
  };
}
