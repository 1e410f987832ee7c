import * as z from 'zod';
import { daemonSetName, toleration } from './agent-fields.ts';
import {
  cel,
  commonStatus,
  count,
  dryRun,
  duration,
  effect,
  labelKey,
  labelSelector,
  MAX_MATCHERS,
  namespaceName,
  objectName,
  orElse,
  podMatcher,
  taintFields,
  type PodMatcher,
} from './fields.ts';
import { nodeLimit } from './node-limit.ts';
import { AUTOSCALER_TAINT, isSharedKey } from './shared-taint.ts';
import { trustedNamespaces } from './trust.ts';

export const EVIDENCE = ['nodeCondition', 'csiDriver', 'draDriver', 'resource', 'pod'] as const;

const evidence = cel(
  z.strictObject({
    nodeCondition: z
      .strictObject({
        type: z.string().min(1).max(316).describe("The condition's type."),
        status: orElse(z.enum(['True', 'False', 'Unknown']), 'True', 'The status that it must have.'),
      })
      .optional()
      .describe('A condition of the Node.'),
    csiDriver: z
      .string()
      .min(1)
      .max(63)
      .optional()
      .describe("A driver that is listed in the node's CSINode."),
    draDriver: z
      .string()
      .min(1)
      .max(63)
      .optional()
      .describe('A DRA driver that has published a complete pool of ResourceSlices for the node.'),
    resource: labelKey.optional().describe('A resource of which the node has some allocatable.'),
    pod: z
      .strictObject({ namespace: namespaceName, podSelector: labelSelector.optional() })
      .optional()
      .describe('A Ready pod on the node, whatever owns it. It goes by labels, so it needs a `namespace`.'),
  }),
  {
    holds: (entry) => EVIDENCE.filter((field) => entry[field]).length === 1,
    rule: `[${EVIDENCE.map((field) => `has(self.${field})`).join(', ')}].filter(given, given).size() == 1`,
    message: `an entry of waitFor needs exactly one of ${EVIDENCE.join(', ')}`,
  },
);
export type Evidence = z.infer<typeof evidence>;

const closeAgain = z.strictObject({
  when: z
    .array(z.enum(['Reboot', 'RemediationEnd', 'AgentUnready']))
    .min(1)
    .max(3)
    .describe('What closes the gate again.'),
  unreadyFor: orElse(
    duration,
    '1m',
    'AgentUnready: how long an agent, or an entry of `waitFor`, must have been failing.',
  ),
  maxNodes: orElse(
    nodeLimit,
    '10%',
    'AgentUnready: the most nodes closed at once: a count, or a share rounded up.',
  ),
});

const fields = z.strictObject({
  taint: z
    .strictObject({ ...taintFields, effect: effect.default('NoSchedule').describe("The taint's effect.") })
    .describe(
      'The startup taint. With no value, it stands for that key and effect with any value. Omitted: the shared taint.',
    )
    .optional()
    .transform((taint): NonNullable<typeof taint> => taint ?? AUTOSCALER_TAINT),
  agents: orElse(
    z.array(podMatcher).max(MAX_MATCHERS),
    [],
    'Pod matchers for the DaemonSets that must be Ready on a node before it opens.',
  ),
  except: orElse(
    z.array(daemonSetName).max(256),
    [],
    'DaemonSets, as `namespace/name`, that this gate does not await, patch or repair.',
  ),
  extraTolerations: orElse(
    z.array(toleration).max(MAX_MATCHERS),
    [],
    'Tolerations for the agents, so that they run, and are awaited, on a pool with a taint of its own.',
  ),
  waitFor: orElse(
    z.array(evidence).max(MAX_MATCHERS),
    [],
    'Further evidence. All of it must hold, and the readiness clock covers it.',
  ),
  whenNoAgent: orElse(
    z.enum(['Wait', 'Skip']),
    'Wait',
    "Skip: an entry of `agents` whose DaemonSets' selectors all exclude the node is not awaited.",
  ),
  agentsTolerate: orElse(
    z.array(z.enum(['NodeTaintRule', 'NodeRemediation'])).max(2),
    [],
    "The agents also tolerate these kinds' taints.",
  ),
  tolerate: z
    .array(podMatcher)
    .max(MAX_MATCHERS)
    .default([])
    .describe('Pod matchers for pods that may start behind this gate but are not awaited.'),
  after: z
    .array(objectName)
    .max(32)
    .default([])
    .describe("Gates that open before these agents start. This gate's clocks wait for them."),
  nodeSelector: labelSelector.optional().describe('The nodes that this gate is for. Omitted: every node.'),
  taintNewNodes: z.boolean().default(false).describe('Add the taint as a Node registers.'),
  removal: z
    .enum(['WhenReady', 'External'])
    .default('WhenReady')
    .describe('External: the agent lifts its own taint, and the timeouts only report.'),
  settleTime: duration.default('0s').describe('How long the agents must stay Ready.'),
  schedulingTimeout: duration
    .default('5m')
    .describe('From the gate closing, until every agent has a pod on the node.'),
  readinessTimeout: duration
    .default('10m')
    .describe("From the newest agent pod's start, until all are Ready."),
  onTimeout: z
    .enum(['Remove', 'Keep', 'Replace'])
    .default('Remove')
    .describe(
      "What a timeout does to the taint. Replace keeps it, and deletes a Node of Karpenter's that was never initialised.",
    ),
  setNodeCondition: orElse(
    z.boolean(),
    false,
    'A timeout also shows as the Node condition `StartupGateTimedOut`.',
  ),
  closeAgain: closeAgain
    .optional()
    .describe('Closes an open node again. Omitted: the gate closes only when its taint appears.'),
  holdOpen: orElse(z.boolean(), false, 'The gate closes nothing, and lifts its taint wherever it appears.'),
  dryRun,
});

export const startupGateSpec = cel(
  fields,
  {
    holds: ({ agents, waitFor }) => agents.length + waitFor.length > 0,
    rule: '(has(self.agents) && size(self.agents) > 0) || (has(self.waitFor) && size(self.waitFor) > 0)',
    message: 'a gate needs agents or waitFor',
  },
  {
    holds: (spec) => !spec.closeAgain || (spec.taint.effect === 'NoSchedule' && spec.removal === 'WhenReady'),
    rule: "!has(self.closeAgain) || ((!has(self.taint) || self.taint.effect == 'NoSchedule') && self.removal == 'WhenReady')",
    message: 'closeAgain needs the effect NoSchedule, so that it never evicts, and removal WhenReady',
  },
  {
    holds: ({ taint, removal }) => !isSharedKey(taint.key) || removal !== 'External',
    rule: "has(self.taint) || self.removal != 'External'",
    message: 'removal External needs the taint that the agent lifts: only taintkeeper lifts the shared one',
  },
);
export type StartupGateSpec = z.infer<typeof startupGateSpec>;

export const startupGateStatus = commonStatus.extend({
  trustedNamespaces,
  nodesWaiting: count('Nodes behind this gate, those that timed out included.'),
  nodesTimedOut: count('Nodes that stay tainted after a timeout.'),
  nodesUncovered: count('Open nodes whose agents are not Ready.'),
  nodesSkipped: count('Nodes on which `whenNoAgent: Skip` passes over an agent.'),
  nodesStranded: count("Nodes with this gate's key that no gate will open."),
});

/** The pods that `waitFor` names. */
export function awaitedPods({ waitFor }: StartupGateSpec): PodMatcher[] {
  return waitFor.flatMap(({ pod }) => pod ?? []);
}
