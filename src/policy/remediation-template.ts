// What Node Health Check copies into a NodeRemediation. It is not a policy, and taintkeeper never acts on one.
import * as z from 'zod';
import { nodeRemediationSpec } from './node-remediation.ts';

export const REMEDIATION_TEMPLATE = {
  kind: 'NodeRemediationTemplate',
  plural: 'noderemediationtemplates',
  description: 'Node Health Check creates a NodeRemediation from this template for each unhealthy node.',
  spec: z.strictObject({
    template: z.strictObject({
      // A template serves every node, so it can neither name one nor confirm that its machine is off.
      spec: nodeRemediationSpec
        .omit({ nodeName: true, fenced: true })
        .optional()
        .describe("A NodeRemediation's spec, without `nodeName` and `fenced`."),
    }),
  }),
} as const;
