// The codec between a drain's stage and the Node's record. Several remediations of a node share one drain.
import { CLOSING_TAINT, EVICTING_TAINT } from '../model/known-taints.ts';
import type { NodeView } from '../model/node.ts';
import { entryFor } from '../model/ownership.ts';
import { ownerIn, type Owner } from '../model/record.ts';
import { isoTime, type Time } from '../model/time.ts';
import type { Remediation } from '../model/view.ts';
import { durationMs } from '../policy/duration.ts';
import type { Drain, Draining } from './drain.ts';

/** A time that is missing, or in the future, starts now. */
function readTime(text: string | undefined, now: Time): Time {
  return text ? Math.min(Date.parse(text), now) : now;
}

function joinedAt({ id }: Remediation, node: NodeView, now: Time): Time {
  return readTime(ownerIn(entryFor(node, CLOSING_TAINT), id)?.drain?.since, now);
}

/** `requests` are the node's live remediations with the effect NoExecute. */
export function readDrain(requests: readonly Remediation[], node: NodeView, now: Time): Drain {
  if (requests.some(({ id }) => ownerIn(entryFor(node, EVICTING_TAINT), id))) return { stage: 'NoExecute' };
  const owners = requests.flatMap(({ id }) => ownerIn(entryFor(node, CLOSING_TAINT), id) ?? []);
  if (owners.length === 0) return { stage: 'NotBegun' };
  const since = Math.min(...requests.map((request) => joinedAt(request, node, now)));
  const emptied = owners.find(({ drain }) => drain?.emptied)?.drain?.emptied;
  return emptied
    ? { stage: 'Detaching', since, emptiedAt: readTime(emptied, now) }
    : { stage: 'Evicting', since };
}

/** Each remediation's `forceAfter` counts from when it joined the drain. */
export function forceAtOf(request: Remediation, node: NodeView, now: Time): Time {
  const { forceAfter } = request.spec;
  return forceAfter === undefined ? Infinity : joinedAt(request, node, now) + durationMs(forceAfter);
}

export function writeDrain(drain: Draining, request: Remediation, node: NodeView, now: Time): Owner['drain'] {
  return {
    since: isoTime(joinedAt(request, node, now)),
    emptied: drain.stage === 'Detaching' ? isoTime(drain.emptiedAt) : undefined,
  };
}
