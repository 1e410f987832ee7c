// The startup taints that no gate covers.
import { hasStartupName, initializingTaint } from '../model/known-taints.ts';
import { nameOf } from '../model/view.ts';
import { MANAGED_PREFIXES } from '../policy/fields.ts';
import { PRESETS } from '../policy/presets.ts';
import { isSharedKey } from '../policy/shared-taint.ts';
import { valueAt } from '../scheduling/objects.ts';
import { joined, type Drafted, type GateDraft } from './draft.ts';
import { matchingPoolTaints } from './pool-taints.ts';
import { setsTaint, namesOf, taintsOf, type Survey, type SurveyedGroup } from './survey.ts';

/** A NodePool says which of its taints are for startup. Elsewhere only the key's name tells, while a Node still has it. */
function startupKeys({ pool, taints }: SurveyedGroup): string[] {
  return [...(pool?.startupTaints ?? []), ...taints.filter(({ key }) => hasStartupName(key))]
    .filter(
      (taint) =>
        !initializingTaint([taint]) &&
        !isSharedKey(taint.key) &&
        !MANAGED_PREFIXES.some((each) => taint.key.startsWith(each)),
    )
    .map(({ key }) => key);
}

function draftsFor(key: string, survey: Survey): Drafted<GateDraft> {
  const setters = survey.groups.filter((group) => setsTaint(group, key));
  const subject = `The startup taint ${key} is set by ${namesOf(setters)}`;
  const leave = (why: string) => ({
    drafts: [],
    notes: [`${subject}, and gets no gate: ${why}. Unless something else removes it, new nodes stay closed.`],
  });
  const preset = PRESETS.find(({ spec }) => spec.taint.key === key);
  if (preset) return leave(`no agent of the preset ${preset.name} was found that can run there`);
  const [owner, ...more] = survey.daemonSets.filter(({ spec }) =>
    spec.tolerations?.some((each) => each.key === key),
  );
  if (!owner) return leave('no DaemonSet names it in a toleration');
  if (more.length > 0)
    return leave(`${more.length + 1} DaemonSets name it in a toleration, so its agent is unknown`);

  // Removing it at Ready could be earlier than whoever removes it today means to.
  const isOthers = survey.inventory.others.some(({ kind, spec }) =>
    kind === 'ConfigMap'
      ? key.endsWith(`/${owner.namespace}.${owner.name}`)
      : valueAt(spec, ['taint', 'key']) === key,
  );
  const isLifted =
    isOthers ||
    setters.some(({ nodes }) => nodes.some((node) => taintsOf(node).every((each) => each.key !== key)));
  const draft: GateDraft = {
    kind: 'StartupGate',
    name: owner.name,
    spec: {
      taint: { key },
      agents: [owner.pods],
      ...(isLifted ? { removal: 'External' } : { onTimeout: 'Keep' }),
    },
    notes: [
      `${subject}. Only ${nameOf(owner)} names it in a toleration, so that is assumed to be the agent. Check this.`,
      isLifted
        ? 'Something else removes the taint today, so this gate does not.'
        : 'Nothing seems to remove the taint today, so this gate does. If the agent does so itself, set removal: External.',
    ],
  };
  return { drafts: matchingPoolTaints(draft, survey), notes: [] };
}

export function unknownTaints(survey: Survey, gatedKeys: ReadonlySet<string>): Drafted<GateDraft> {
  const keys = [...new Set(survey.groups.flatMap(startupKeys))].filter((key) => !gatedKeys.has(key));
  return joined(keys.toSorted().map((key) => draftsFor(key, survey)));
}
