import { messageOf } from '../kube/errors.ts';
import type { WatchContext } from '../kube/reflector.ts';
import type { Clock } from '../kube/timing.ts';
import type { WatchHealth } from '../kube/watch-health.ts';
import type { ClusterState } from '../state/cluster-state.ts';
import type { Settings } from '../model/view.ts';
import type { EventRecorder } from './events.ts';
import type { ControllerMetrics } from './metrics.ts';
import type { Publisher } from './publisher.ts';

/** What the leader's loops share for one term. The client refuses to write once the signal has aborted. */
export interface LeaderContext extends WatchContext {
  signal: AbortSignal;
  state: ClusterState;
  metrics: ControllerMetrics;
  events: EventRecorder;
  now: Clock;
  settings: Settings;
  webhookName: string;
  health: WatchHealth;
  publisher: Publisher;
}

export function reportFailure(
  { log, metrics, signal }: LeaderContext,
  loop: string,
  key: string,
  error: unknown,
): void {
  if (signal.aborted) return;
  metrics.writeErrors.inc({ loop });
  log.warn({ loop, key, cause: messageOf(error) }, 'a write failed');
}

const MAX_CAUSE_LENGTH = 600;

/** The server's own words, short enough for an Event and the Lease. */
export function causeOf(error: unknown): string {
  return messageOf(error).slice(0, MAX_CAUSE_LENGTH);
}
