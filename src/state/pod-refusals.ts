// The DaemonSet controller's Events are the only trace of a pod that admission or a quota refused.
import type { PodRefusal } from '../model/observed.ts';
import type { KubeObject } from '../kube/paths.ts';
import { endOfSecond } from '../model/time.ts';

export const REFUSED_PODS = { fieldSelector: 'involvedObject.kind=DaemonSet,reason=FailedCreate' };

const MAX_MESSAGE_LENGTH = 500;

export interface RawEvent extends KubeObject {
  involvedObject: { uid?: string };
  message?: string;
  lastTimestamp?: string | null;
}

export interface RefusalEvent extends PodRefusal {
  key: string;
}

/** A tenant's Event can name any UID, so only those in the DaemonSet's own namespace count. */
export function refusalKey({ namespace, uid }: { namespace?: string | null; uid?: string }): string {
  return `${namespace ?? ''}/${uid ?? ''}`;
}

export function trimRefusal({
  metadata,
  involvedObject,
  message = '',
  lastTimestamp,
}: RawEvent): RefusalEvent {
  return {
    key: refusalKey({ namespace: metadata.namespace, uid: involvedObject.uid }),
    // Each try names a new pod, which would make the same refusal look like a new one.
    message: message
      .replace(/^.*?Error creating: (pods "[^"]*" is forbidden: )?/s, '')
      .slice(0, MAX_MESSAGE_LENGTH),
    at: endOfSecond(Date.parse(lastTimestamp ?? metadata.creationTimestamp)),
  };
}

/** By `refusalKey`. */
export function latestRefusals(events: readonly RefusalEvent[]): Map<string, PodRefusal> {
  return new Map(events.toSorted((a, b) => a.at - b.at).map((event) => [event.key, event]));
}
