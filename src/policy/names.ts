// The names that taintkeeper reads and writes on other people's objects.
export const GROUP = 'taintkeeper.dev';
export const VERSION = 'v1alpha1';
export const API_VERSION = `${GROUP}/${VERSION}`;

export const IGNORE_LABEL = `${GROUP}/ignore`;
export const INHERIT_LABEL = `${GROUP}/inherit`;
export const INHERITED_ANNOTATION = `${GROUP}/inherited`;
/** On a source pod: the keys of its nodeSelector, separated by commas, that workloads must not inherit. */
export const NOT_INHERITED_ANNOTATION = `${GROUP}/not-inherited`;
/** "false" on a DaemonSet: taintkeeper never causes a rollout of it. */
export const REPAIR_ANNOTATION = `${GROUP}/repair`;
/** "true" on taintkeeper's Deployment: the chart has the backstop. For `plan`. */
export const BACKSTOP_ANNOTATION = `${GROUP}/backstop`;
export const WHITELIST_ANNOTATION = 'scheduler.alpha.kubernetes.io/tolerationsWhitelist';
export const RECORD_ANNOTATION = `${GROUP}/taints`;
export const REMEDIATION_TAINT = `${GROUP}/remediation`;
export const REMEDIATION_FINALIZER = `${GROUP}/remediation`;
export const TIMEOUT_CONDITION = 'StartupGateTimedOut';
/** On the Lease: the leader's flags, for `explain` and `doctor`. */
export const SETTINGS_ANNOTATION = `${GROUP}/settings`;
/** On the Lease: what only the leader can know, such as a refused write. */
export const FINDINGS_ANNOTATION = `${GROUP}/findings`;
/** On the Lease: the gates that have been in force, whose taints node pools may still set. */
export const REPLACEMENTS_ANNOTATION = 'taintkeeper.dev/replacements';
export const GATES_ANNOTATION = `${GROUP}/gates`;
/** On the Lease, from 0.1.0: the records of Nodes whose annotations were full. The next leader moves them. */
export const RECORDS_ANNOTATION = `${GROUP}/records`;
/** On the Lease: the taints that were taintkeeper's on the Nodes whose record could not be moved. */
export const ABANDONED_ANNOTATION = `${GROUP}/abandoned`;
/** A label that asks the webhook to answer with an annotation of the same name. */
export const PROBE_LABEL = `${GROUP}/probe`;
/** The field manager by which admission recognises a repair. */
export const REPAIR_MANAGER = 'taintkeeper-repair';
/**
 * The field manager of a repair that also lets a cloud controller tolerate the shared taint, while no gate
 * uses that taint.
 */
export const UNGATED_REPAIR_MANAGER = 'taintkeeper-repair-ungated';

/** On what taintkeeper creates, so that it can be found and removed. */
export const OWN_LABELS = { 'app.kubernetes.io/name': 'taintkeeper' };

/** On a DaemonSet: which of its tolerations admission added. */
export const TOLERATIONS_ANNOTATION = `${GROUP}/tolerations`;
/** The field manager of a patch that asks admission for that annotation, and for nothing else. */
export const NOTE_MANAGER = 'taintkeeper-note';
