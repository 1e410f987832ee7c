// The shape of the table that words every finding.

/** A problem degrades its policy and fails `doctor`. A note is only shown. */
export type Severity = 'problem' | 'note';

/** The checks of `doctor`. Their names are public. */
export type Check =
  | 'webhook'
  | 'certificates'
  | 'leader'
  | 'watches'
  | 'policies'
  | 'rules'
  | 'agents'
  | 'agent-tolerations'
  | 'own-tolerations'
  | 'nodes'
  | 'coverage'
  | 'placement'
  | 'cluster-autoscaler'
  | 'karpenter';

export interface Entry<F> {
  /** Public: in conditions, Events, metrics and JSON. */
  reason: string;
  severity: Severity;
  check: Check;
  /** Whole sentences. They must not depend on the current time, or a status that quotes them would be rewritten again and again. */
  message(finding: F): string;
  /** Lines for a shell: commands, and comments that start with `#`. */
  fix(finding: F): string[];
}

export type Table<F extends { type: string }> = { [T in F['type']]: Entry<Extract<F, { type: T }>> };
