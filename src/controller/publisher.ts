// Puts on the Lease what only the leader can know. It rides on the renewals, so it costs no write.
import { EventEmitter } from 'node:events';
import type { KnownGate } from '../model/observed.ts';
import { rememberGates } from '../diagnosis/removed-gates.ts';
import type { Annotations, Lease } from '../kube/lease.ts';
import type { Clock } from '../kube/timing.ts';
import {
  FINDINGS_ANNOTATION,
  GATES_ANNOTATION,
  REPLACEMENTS_ANNOTATION,
  SETTINGS_ANNOTATION,
} from '../policy/names.ts';
import type { PolicySet } from '../policy/policy-set.ts';
import { own } from '../scheduling/objects.ts';
import { readKnownGates, readReplacements, type LeaderFindings } from '../state/published.ts';
import type { Settings } from '../model/view.ts';
import { fitFindings, fitGates } from './lease-limits.ts';
import type { Replacement } from '../model/replacements.ts';

type Sources = () => Omit<LeaderFindings, 'holder' | 'moreRefusals' | 'stalledSeconds'>;

const NO_FINDINGS = { refusals: [], contests: [], repairs: [], notSelected: [], watches: [] };

/** Twice the time that it takes to read a cluster of 5,000 nodes. */
const STALLED_AFTER_MS = 30_000;
/** A replica that has not tried to renew the lease for this long no longer holds it. */
const LONGEST_LEASE_MS = 120_000;

export class Publisher extends EventEmitter<{ gates: []; replacements: [] }> {
  knownGates: readonly KnownGate[] = [];
  /** As last read from the Lease. */
  replacements: readonly Replacement[] = [];
  /** Set for the length of a term, and asked at each renewal. */
  nextReplacements: ((stored: readonly Replacement[]) => readonly Replacement[]) | undefined;
  /** The Lease as the last leader left it. */
  inherited: Lease | undefined;
  /** Set for the length of a term. */
  sources: Sources | undefined;
  /** Whether the present term has read the cluster, and so can act on it. */
  isWorking: (() => boolean) | undefined;
  /** The renewals in a row at which it could not. They may span terms, each too short to read the cluster. */
  #stall: { from: number; to: number } | undefined;
  /** What has been in force and may not be on the Lease yet, the present policies included. */
  #inForce: PolicySet[] = [];

  constructor(
    private readonly holder: string,
    private readonly settings: Settings,
    private readonly now: Clock = () => performance.now(),
  ) {
    super();
  }

  /** For how long this replica has held the lease without being able to work. 0 unless that is too long. */
  get stalledSeconds(): number {
    const { from = 0, to = 0 } = this.#stall ?? {};
    const isStalled = to - from >= STALLED_AFTER_MS && this.now() - to < LONGEST_LEASE_MS;
    return isStalled ? Math.round((to - from) / 1000) : 0;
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
    const from = lease?.spec.holderIdentity === this.holder ? this.#stall?.from : undefined;
    this.#stall = this.isWorking?.() ? undefined : { from: from ?? this.now(), to: this.now() };
    const findings = {
      ...fitFindings(this.holder, this.sources?.() ?? NO_FINDINGS),
      stalledSeconds: this.stalledSeconds || undefined,
    };
    const settings = { [SETTINGS_ANNOTATION]: JSON.stringify(this.settings) };
    return [
      {
        ...settings,
        ...this.#replacementsToStore(lease),
        [GATES_ANNOTATION]: gates,
        [FINDINGS_ANNOTATION]: JSON.stringify(findings),
      },
      // Findings that cannot be brought up to date must not pass for the present ones.
      { ...settings, [FINDINGS_ANNOTATION]: null },
    ];
  }

  #replacementsToStore(lease: Lease | undefined): Annotations {
    const before = JSON.stringify(this.replacements);
    this.replacements = readReplacements(lease);
    const stored = JSON.stringify(this.replacements);
    if (stored !== before) this.emit('replacements');
    const next = JSON.stringify(this.nextReplacements?.(this.replacements) ?? this.replacements);
    return next === stored ? {} : { [REPLACEMENTS_ANNOTATION]: next };
  }
}
