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
      .describe('Waits for a condition of the Node.'),
    csiDriver: z
      .string()
      .min(1)
      .max(63)
      .optional()
      .describe("Waits until the node's CSINode lists this driver."),
    draDriver: z
      .string()
      .min(1)
      .max(63)
      .optional()
      .describe('Waits until this DRA driver has published a complete pool of ResourceSlices for the node.'),
    resource: labelKey.optional().describe('Waits until some of this resource is allocatable on the node.'),
    pod: z
      .strictObject({ namespace: namespaceName, podSelector: labelSelector.optional() })
      .optional()
      .describe('Waits for a Ready pod on the node. Give a `namespace`, and optionally a `podSelector`.'),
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
    .describe('The events that close the node.'),
  unreadyFor: orElse(
    duration,
    '1m',
    'How long an agent or a check must fail before `AgentUnready` closes the node.',
  ),
  maxNodes: orElse(nodeLimit, '10%', 'How many nodes `AgentUnready` may close at once.'),
});

const fields = z.strictObject({
  taint: z
    .strictObject({ ...taintFields, effect: effect.default('NoSchedule').describe("The taint's effect.") })
    .describe(
      "The gate's own taint. Without a `value`, any value matches. The default `effect` is NoSchedule. Leave this out to use the shared taint.",
    )
    .optional()
    .transform((taint): NonNullable<typeof taint> => taint ?? AUTOSCALER_TAINT),
  agents: orElse(
    z.array(podMatcher).max(MAX_MATCHERS),
    [],
    'The DaemonSets that must be Ready on a node before it opens.',
  ),
  except: orElse(
    z.array(daemonSetName).max(256),
    [],
    'DaemonSets that this gate ignores, each as `namespace/name`.',
  ),
  extraTolerations: orElse(
    z.array(toleration).max(MAX_MATCHERS),
    [],
    'More tolerations for the agents, so that they also run on a tainted pool.',
  ),
  waitFor: orElse(
    z.array(evidence).max(MAX_MATCHERS),
    [],
    'Other checks that must pass before the node opens. Each entry has exactly one field.',
  ),
  whenNoAgent: orElse(
    z.enum(['Wait', 'Skip']),
    'Wait',
    'With `Skip`, the gate does not wait for an agent whose selector or affinity excludes the node.',
  ),
  agentsTolerate: orElse(
    z.array(z.enum(['NodeTaintRule', 'NodeRemediation'])).max(2),
    [],
    'The agents also tolerate the taints of these kinds of policy.',
  ),
  tolerate: z
    .array(podMatcher)
    .max(MAX_MATCHERS)
    .default([])
    .describe('Pods that may start on a closed node. The gate does not wait for them.'),
  after: z
    .array(objectName)
    .max(32)
    .default([])
    .describe("Gates that must open before this gate's agents and timeouts start."),
  nodeSelector: labelSelector.optional().describe('Limits the gate to these nodes.'),
  taintNewNodes: z.boolean().default(false).describe('Adds the taint when a Node registers.'),
  removal: z
    .enum(['WhenReady', 'External'])
    .default('WhenReady')
    .describe('With `External`, the agent removes the taint itself, and a timeout is only reported.'),
  settleTime: duration.default('0s').describe('How long the agents must stay Ready before the node opens.'),
  schedulingTimeout: duration
    .default('5m')
    .describe('How long the agents may take to get a pod on a closed node.'),
  readinessTimeout: duration
    .default('10m')
    .describe('How long the agents may take to become Ready after the newest pod starts.'),
  onTimeout: z
    .enum(['Remove', 'Keep', 'Replace'])
    .default('Remove')
    .describe(
      'After a timeout, `Remove` opens the node, `Keep` leaves it closed, and `Replace` has Karpenter replace it.',
    ),
  setNodeCondition: orElse(
    z.boolean(),
    false,
    'Sets the Node condition `StartupGateTimedOut` after a timeout.',
  ),
  closeAgain: closeAgain.optional().describe('Puts the taint back on an open node.'),
  holdOpen: orElse(z.boolean(), false, 'The gate closes no node, and removes its taint wherever it appears.'),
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
    message:
      'closeAgain needs removal: WhenReady and a taint with the effect NoSchedule, so that it never evicts pods',
  },
  {
    holds: ({ taint, removal }) => !isSharedKey(taint.key) || removal !== 'External',
    rule: "has(self.taint) || self.removal != 'External'",
    message:
      'with removal: External, set spec.taint to the taint that the agent removes; only taintkeeper removes the shared taint',
  },
);
export type StartupGateSpec = z.infer<typeof startupGateSpec>;

export const startupGateStatus = commonStatus.extend({
  trustedNamespaces,
  taint: z.string().optional().describe("The key of the gate's taint, or `(shared)`."),
  nodesWaiting: count('Closed nodes, including those that timed out.'),
  nodesTimedOut: count('Nodes that are still closed after a timeout.'),
  nodesUncovered: count('Open nodes whose agents are not Ready.'),
  nodesSkipped: count('Nodes on which `whenNoAgent` skips an agent.'),
  nodesStranded: count("Nodes with this gate's taint key that no gate will open."),
});

/** The pods that `waitFor` names. */
export function awaitedPods({ waitFor }: StartupGateSpec): PodMatcher[] {
  return waitFor.flatMap(({ pod }) => pod ?? []);
}
