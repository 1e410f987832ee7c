import * as z from 'zod';
import { commonStatus, count, dryRun, duration, objectName } from './fields.ts';

export const nodeRemediationSpec = z
  .strictObject({
    nodeName: objectName.optional().describe("The node. Omitted: this object's name. Immutable."),
    effect: z
      .enum(['NoExecute', 'NoSchedule'])
      .default('NoExecute')
      .describe(
        'NoExecute drains the node within PodDisruptionBudgets, and then keeps it empty. NoSchedule evicts nothing.',
      ),
    forceAfter: duration
      .optional()
      .describe(
        'How long the drain may take before NoExecute goes on, whatever the budgets. Omitted: a Ready node is never forced.',
      ),
    fenced: z
      .boolean()
      .default(false)
      .describe('Set only after confirming that the machine is off. Adds the out-of-service taint.'),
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
  nodeName: z.string().optional().describe('The node.'),
  nodeUID: z
    .string()
    .optional()
    .describe('The Node that this object is for. Another of that name is left alone.'),
  bootID: z.string().optional().describe('The boot that `fenced` speaks of. It follows the node until then.'),
  podsLeft: count('The pods that have yet to leave the node.'),
  evictionRefusal: evictionRefusal
    .optional()
    .describe('An eviction that fails for another cause than a budget.'),
});
