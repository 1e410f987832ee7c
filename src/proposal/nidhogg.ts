// nidhogg's configuration, as one gate for each DaemonSet.
import { nameOf, type DaemonSetView } from '../model/view.ts';
import { effect } from '../policy/fields.ts';
import { configSchema, nidhoggKey, parseConfig, type Config } from '../policy/nidhogg-config.ts';
import {
  joined,
  notTranslated,
  unknownFieldNotes,
  type Drafted,
  type Expression,
  type GateDraft,
  type GateSpec,
} from './draft.ts';
import { parseSelector } from './selector-text.ts';

function gateFor(agent: DaemonSetView, config: Config, source: string): GateDraft {
  const taint = {
    key: nidhoggKey(config, agent),
    effect: effect.catch('NoSchedule').parse(config.taintEffect),
  };
  // With no nodeSelector of its own, nidhogg goes by the DaemonSet's.
  const matchExpressions =
    config.nodeSelector?.flatMap((text) => parseSelector(text) ?? []) ??
    Object.entries(agent.spec.nodeSelector ?? {}).map(([key, value]): Expression => ({
      key,
      operator: 'In',
      values: [value],
    }));
  const delay = config.taintRemovalDelayInSeconds;
  const closesAgain = taint.effect === 'NoSchedule';
  const spec: GateSpec = {
    taint,
    agents: [agent.pods],
    ...(matchExpressions.length > 0 && { nodeSelector: { matchExpressions } }),
    taintNewNodes: true,
    ...(delay ? { settleTime: `${delay}s` } : {}),
    onTimeout: 'Keep',
    ...(closesAgain && { closeAgain: { when: ['AgentUnready'] } }),
  };
  const notes = [
    `From ${source}. As with nidhogg, a timeout opens no node.`,
    'Stop nidhogg once this gate is in force on every pool: until then both write the taint.',
    closesAgain
      ? 'nidhogg taints at once whenever the pod is not Ready. closeAgain waits for unreadyFor, stops at maxNodes and ignores a rollout.'
      : 'Does not carry over: tainting again when the pod fails. A gate closes again only with NoSchedule.',
    "Does not carry over: the Node's ready-since annotation.",
    ...unknownFieldNotes(config, configSchema.shape),
  ];
  if ((config.nodeSelector?.length ?? 0) > 1)
    notes.push("Here every entry of nodeSelector must hold. pelotech's nidhogg uses only the last.");
  return { kind: 'StartupGate', name: `${agent.namespace}.${agent.name}`, spec, notes };
}

export function fromNidhogg(
  source: string,
  data: unknown,
  daemonSets: readonly DaemonSetView[],
): Drafted<GateDraft> {
  const config = parseConfig(data);
  if (typeof config === 'string') return notTranslated(source, config);
  if (!config.daemonsets?.length) return notTranslated(source, 'It names no DaemonSet.');
  if (config.nodeSelector?.length === 0)
    return notTranslated(source, 'Its empty nodeSelector selects no node.');
  const unreadable = config.nodeSelector?.find((each) => !parseSelector(each));
  if (unreadable)
    return notTranslated(source, `A gate has no nodeSelector for ${JSON.stringify(unreadable)}.`);

  return joined(
    config.daemonsets.map((named): Drafted<GateDraft> => {
      const agent = daemonSets.find((each) => nameOf(each) === nameOf(named));
      return agent
        ? { drafts: [gateFor(agent, config, source)], notes: [] }
        : notTranslated(
            `${nameOf(named)} in ${source}`,
            'That DaemonSet was not found, so its labels are unknown.',
          );
    }),
  );
}
