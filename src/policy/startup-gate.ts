import * as z from 'zod';
import {
  commonStatus,
  count,
  dryRun,
  duration,
  effect,
  labelSelector,
  MAX_MATCHERS,
  objectName,
  podMatcher,
  taintFields,
} from './fields.ts';

export const startupGateSpec = z.strictObject({
  taint: z
    .strictObject({ ...taintFields, effect: effect.default('NoSchedule').describe("The taint's effect.") })
    .describe('The startup taint. With no value, it stands for that key and effect with any value.'),
  agents: z
    .array(podMatcher)
    .min(1)
    .max(MAX_MATCHERS)
    .describe('Pod matchers for the DaemonSets that must be Ready on a node before it opens.'),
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
  onTimeout: z.enum(['Remove', 'Keep']).default('Remove').describe('What a timeout does to the taint.'),
  dryRun,
});
export type StartupGateSpec = z.infer<typeof startupGateSpec>;

export const startupGateStatus = commonStatus.extend({
  nodesWaiting: count('Nodes behind this gate, those that timed out included.'),
  nodesTimedOut: count('Nodes that stay tainted after a timeout.'),
  nodesUncovered: count('Open nodes whose agents are not Ready.'),
  nodesStranded: count("Nodes with this gate's key that no gate will open."),
});
