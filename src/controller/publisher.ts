// Puts on the Lease what only the leader can know. It rides on the renewals, so it costs no write.
import { EventEmitter } from 'node:events';
import type { KnownGate } from '../model/observed.ts';
import { rememberGates } from '../diagnosis/removed-gates.ts';
import type { Annotations, Lease } from '../kube/lease.ts';
import { FINDINGS_ANNOTATION, GATES_ANNOTATION, SETTINGS_ANNOTATION } from '../policy/names.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { own } from '../scheduling/objects.ts';
import { readKnownGates, type LeaderFindings } from '../state/published.ts';
import type { Settings } from '../model/view.ts';
import { fitFindings, fitGates } from './lease-limits.ts';

type Sources = () => Omit<LeaderFindings, 'holder' | 'moreRefusals'>;

const NO_FINDINGS = { refusals: [], contests: [], repairs: [], notSelected: [], watches: [] };

export class Publisher extends EventEmitter<{ gates: [] }> {
  knownGates: readonly KnownGate[] = [];
  /** The Lease as the last leader left it. */
  inherited: Lease | undefined;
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
  annotations(lease: Lease | undefined): Annotations[] {
    if (!this.sources) this.inherited = lease;
    const before = JSON.stringify(this.knownGates);
    this.knownGates = fitGates(this.#inForce.reduce(rememberGates, readKnownGates(lease)));
    const gates = JSON.stringify(this.knownGates);
    if (!this.sources) this.#inForce = [];
    else if (own(lease?.metadata.annotations, GATES_ANNOTATION) === gates)
      this.#inForce = this.#inForce.slice(-1);
    if (gates !== before) this.emit('gates');
    const findings = fitFindings(this.holder, this.sources?.() ?? NO_FINDINGS);
    const settings = { [SETTINGS_ANNOTATION]: JSON.stringify(this.settings) };
    return [
      { ...settings, [GATES_ANNOTATION]: gates, [FINDINGS_ANNOTATION]: JSON.stringify(findings) },
      // Findings that cannot be brought up to date must not pass for the present ones.
      { ...settings, [FINDINGS_ANNOTATION]: null },
    ];
  }
}
