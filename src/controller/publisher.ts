// Puts on the Lease what only the leader can know. It rides on the renewals, so it costs no write.
import { EventEmitter } from 'node:events';
import type { KnownGate } from '../diagnosis/observed.ts';
import { rememberGates } from '../diagnosis/removed-gates.ts';
import type { Lease } from '../kube/lease.ts';
import { FINDINGS_ANNOTATION, GATES_ANNOTATION, SETTINGS_ANNOTATION } from '../policy/names.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { own } from '../scheduling/objects.ts';
import { readKnownGates, type LeaderFindings } from '../state/published.ts';
import type { Settings } from '../model/view.ts';

/** Of each kind. With their causes, that keeps a renewal under 50 KB. */
const MAX_LISTED = 25;

type Sources = () => Omit<LeaderFindings, 'holder' | 'moreRefusals'>;

export class Publisher extends EventEmitter<{ gates: [] }> {
  knownGates: readonly KnownGate[] = [];
  /** The last renewal before this term. */
  ledUntil = 0;
  /** Set for the length of a term. */
  sources: Sources | undefined;
  /** What has been in force and may not be on the Lease yet, the present policies included. */
  #inForce: PolicySet[] = [];

  constructor(
    private readonly holder: string,
    private readonly settings: Settings,
  ) {
    super();
  }

  remember(policies: PolicySet): void {
    this.#inForce.push(policies);
    this.knownGates = rememberGates(this.knownGates, policies);
  }

  /** The gates are read back from the Lease, so that they outlast a leader and so that a user can have them forgotten. */
  annotations(lease: Lease | undefined): Record<string, string> {
    if (!this.sources) {
      this.ledUntil = Date.parse(lease?.spec.renewTime ?? '') || 0;
    }
    const before = JSON.stringify(this.knownGates);
    this.knownGates = this.#inForce.reduce(rememberGates, readKnownGates(lease));
    const gates = JSON.stringify(this.knownGates);
    if (!this.sources) this.#inForce = [];
    else if (own(lease?.metadata.annotations, GATES_ANNOTATION) === gates)
      this.#inForce = this.#inForce.slice(-1);
    if (gates !== before) this.emit('gates');
    const {
      refusals = [],
      contests = [],
      repairs = [],
      notSelected = [],
      watches = [],
    } = this.sources?.() ?? {};
    const findings: LeaderFindings = {
      holder: this.holder,
      refusals: refusals.slice(0, MAX_LISTED),
      moreRefusals: Math.max(0, refusals.length - MAX_LISTED),
      contests: contests.slice(0, MAX_LISTED),
      repairs: repairs.slice(0, MAX_LISTED),
      notSelected: notSelected.slice(0, MAX_LISTED),
      watches: watches.slice(0, MAX_LISTED),
    };
    return {
      [SETTINGS_ANNOTATION]: JSON.stringify(this.settings),
      [GATES_ANNOTATION]: gates,
      [FINDINGS_ANNOTATION]: JSON.stringify(findings),
    };
  }
}
