import * as z from 'zod';
import { commonStatus, count, dryRun, duration, objectName } from './fields.ts';

export const nodeRemediationSpec = z
  .strictObject({
    nodeName: objectName
      .optional()
      .describe("The node, if its name differs from this object's. You cannot change it later."),
    effect: z
      .enum(['NoExecute', 'NoSchedule'])
      .default('NoExecute')
      .describe('`NoExecute` drains the node and keeps it empty. `NoSchedule` only keeps new pods off.'),
    forceAfter: duration
      .optional()
      .describe(
        "After this time, the drain ignores PodDisruptionBudgets. By default a Ready node's drain has no limit.",
      ),
    fenced: z
      .boolean()
      .default(false)
      .describe(
        'Adds the out-of-service taint. Set it only after you have confirmed that the machine is off.',
      ),
    dryRun,
  })
  .meta({
    // So that an object with nothing but a name is complete.
    default: {},
    'x-kubernetes-validations': [
      {
        rule: 'has(self.nodeName) == has(oldSelf.nodeName) && (!has(self.nodeName) || self.nodeName == oldSelf.nodeName)',
        message: 'nodeName is immutable',
      },
    ],
  });
export type NodeRemediationSpec = z.infer<typeof nodeRemediationSpec>;

export const evictionRefusal = z.object({ pod: z.string(), cause: z.string() });

export const nodeRemediationStatus = commonStatus.extend({
  nodeName: z.string().optional().describe("The node's name."),
  nodeUID: z.string().optional().describe("The Node's UID. A later Node with the same name is left alone."),
  bootID: z.string().optional().describe("The node's boot ID. It stops changing when you set `fenced`."),
  podsLeft: count('How many pods must still leave the node.'),
  evictionRefusal: evictionRefusal
    .optional()
    .describe('An eviction that was refused, unless a PodDisruptionBudget was the cause.'),
});
