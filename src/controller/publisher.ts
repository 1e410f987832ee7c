// Puts on the Lease what only the leader can know. It rides on the renewals, so it costs no write.
import { EventEmitter } from 'node:events';
import type { KnownGate } from '../diagnosis/observed.ts';
import { rememberGates } from '../diagnosis/removed-gates.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Lease } from '../kube/lease.ts';
import {
  FINDINGS_ANNOTATION,
  GATES_ANNOTATION,
  RECORDS_ANNOTATION,
  SETTINGS_ANNOTATION,
} from '../policy/names.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { own } from '../scheduling/objects.ts';
import { DisplacedRecords } from '../state/displaced-records.ts';
import { readKnownGates, type LeaderFindings } from '../state/published.ts';
import type { Settings } from '../model/view.ts';

/** Of each kind. With their causes, that keeps a renewal under 50 KB. */
const MAX_LISTED = 25;

type Sources = () => Omit<LeaderFindings, 'holder' | 'moreRefusals'>;

export class Publisher extends EventEmitter<{ gates: [] }> {
  knownGates: readonly KnownGate[] = [];
  records = new DisplacedRecords(undefined);
  /** The last renewal before this term. */
  ledUntil = 0;
  /** Set for the length of a term. */
  sources: Sources | undefined;
  /** What has been in force and may not be on the Lease yet, the present policies included. */
  #inForce: PolicySet[] = [];
  #publishing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly leasePath: string,
    private readonly holder: string,
    private readonly settings: Settings,
  ) {
    super();
  }

  remember(policies: PolicySet): void {
    this.#inForce.push(policies);
    this.knownGates = rememberGates(this.knownGates, policies);
  }

  /** A taint's record must be stored before the taint is, so it cannot wait for a renewal. */
  publishRecords(client: KubeClient): Promise<unknown> {
    const publish = (): Promise<unknown> =>
      client.patch(this.leasePath, 'merge', {
        metadata: { annotations: { [RECORDS_ANNOTATION]: this.records.toText() } },
      });
    // In turn, so that an older text cannot land after a newer.
    return (this.#publishing = this.#publishing.then(publish, publish));
  }

  /** The gates are read back from the Lease, so that they outlast a leader and so that a user can have them forgotten. */
  annotations(lease: Lease | undefined): Record<string, string> {
    if (!this.sources) {
      this.records = new DisplacedRecords(lease);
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
      [RECORDS_ANNOTATION]: this.records.toText(),
      [FINDINGS_ANNOTATION]: JSON.stringify(findings),
    };
  }
}
