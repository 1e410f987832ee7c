// The namespaces that each policy's matchers trust, as one replica knows them.
import { isDeepStrictEqual } from 'node:util';
import { agentMatchers, withExceptions } from '../policy/agents.ts';
import type { PodMatcher } from '../policy/fields.ts';
import { isValid, type Policy } from '../policy/parse.ts';
import { toleratedBy } from '../policy/rule-set.ts';
import { distinctPins, pinsFor, pinsIn, type Labelled, type Pin } from '../policy/trust.ts';
import type { StoredPolicy } from './stored-policy.ts';

function pinnableMatchers({ kind, spec }: Policy): PodMatcher[] {
  if (kind === 'StartupGate') return [...agentMatchers(spec), ...withExceptions(spec.tolerate, spec.except)];
  return kind === 'NodeTaintRule' ? toleratedBy(spec) : [];
}

/**
 * The policy's status takes precedence. Memory is used while the status is being written, and after a leader
 * of 0.1.0 has
 * erased it during an upgrade.
 */
export class Pins {
  readonly #byUid = new Map<string, Pin[]>();

  of({ uid }: StoredPolicy): Pin[] {
    return this.#byUid.get(uid) ?? [];
  }

  /** Only the leader passes `daemonSets`, and it passes all of them. Returns whether the policy's pins have changed. */
  update(policy: StoredPolicy, daemonSets: readonly Labelled[] = []): boolean {
    const { parsed, status, uid } = policy;
    const before = this.of(policy);
    const known = [...pinsIn(status), ...before];
    // An invalid policy's matchers cannot be read, so none of them counts as edited.
    const after = isValid(parsed)
      ? pinsFor(pinnableMatchers(parsed), known, daemonSets)
      : distinctPins(known);
    if (isDeepStrictEqual(before, after)) return false;
    this.#byUid.set(uid, after);
    return true;
  }

  forget({ uid }: StoredPolicy): void {
    this.#byUid.delete(uid);
  }
}
