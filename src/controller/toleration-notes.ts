// Has admission note which of a DaemonSet's tolerations it added, while their policies are there to tell. This rolls nothing.
import { hasGivenToleration } from '../admission/workload.ts';
import { paths } from '../kube/paths.ts';
import { nameOf, type DaemonSetView } from '../model/view.ts';
import { subjectOfDaemonSet } from '../policy/matcher.ts';
import { NOTE_MANAGER, TOLERATIONS_ANNOTATION } from '../policy/names.ts';
import { causeOf, type LeaderContext } from './context.ts';

export class TolerationNotes {
  #due: DaemonSetView[] = [];
  /** By UID. Each DaemonSet is tried once in a term, since the webhook may never be sent it. */
  #tried = new Set<string>();

  constructor(private readonly context: LeaderContext) {}

  /** Finds the DaemonSets that have a policy's toleration and no note. */
  follow(daemonSets: readonly DaemonSetView[]): void {
    const { state } = this.context;
    this.#tried = new Set(daemonSets.map(({ uid }) => uid).filter((uid) => this.#tried.has(uid)));
    this.#due = daemonSets.filter((daemonSet) => {
      const { uid, spec, isNoted, refusesRepair } = daemonSet;
      if (isNoted || refusesRepair || this.#tried.has(uid)) return false;
      return hasGivenToleration(subjectOfDaemonSet(daemonSet, state), spec, state);
    });
  }

  takeNext(): DaemonSetView | undefined {
    return this.#due.pop();
  }

  async write(daemonSet: DaemonSetView): Promise<void> {
    const { client, log } = this.context;
    this.#tried.add(daemonSet.uid);
    // Admission fills in the value. A replica of 0.1.0 would take an empty patch as a call to update the template.
    const patch = { metadata: { annotations: { [TOLERATIONS_ANNOTATION]: '' } } };
    try {
      await client.patch(paths.daemonSets(daemonSet), 'merge', patch, {
        query: { fieldManager: NOTE_MANAGER },
      });
    } catch (error) {
      log.warn(
        { daemonSet: nameOf(daemonSet), cause: causeOf(error) },
        'cannot write the annotation that lists the added tolerations',
      );
    }
  }
}
