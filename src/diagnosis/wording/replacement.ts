// The words for `onTimeout: Replace`.
import { MAX_REPLACEMENTS, type Verdict } from '../../gates/replace.ts';

const VERDICTS: Record<Verdict, string> = {
  Replace: 'The Node is deleted for Karpenter to replace, one at a time in its NodePool',
  Paused: `It is not replaced while its NodePool is paused, after ${MAX_REPLACEMENTS} replacements`,
  External: 'It is not replaced, because with removal: External a timeout is only reported',
  NotKarpenter:
    'Karpenter does not manage it, so it is not replaced. Node Health Check or a MachineHealthCheck can replace it, using the condition StartupGateTimedOut',
  NotEnabled: 'It is not replaced, because the chart value replaceNodes (serve --replace-nodes) is off',
  Initialized:
    'It is not replaced, because Karpenter has initialised it and it may run workloads. Karpenter replaces it if you delete the Node',
  WasOpen:
    'It is not replaced, because it has been open and may run workloads. Karpenter replaces it if you delete the Node',
  DoNotDisrupt: 'It is not replaced while it has the annotation karpenter.sh/do-not-disrupt',
  MayOpen: 'It is not replaced while its agents may be Ready',
};

/** To follow a sentence on a timeout, before its full stop. */
export function andVerdict(verdict: Verdict | undefined): string {
  return verdict ? `. ${VERDICTS[verdict]}` : '';
}
