import * as z from 'zod';
import { commonStatus, dryRun, MAX_MATCHERS, podMatcher, podMatcherWith } from './fields.ts';

const target = podMatcherWith({
  narrowDaemonSets: z
    .boolean()
    .default(false)
    .describe('DaemonSets also inherit the selector and affinity, so they leave all other nodes.'),
});

export const placementPolicySpec = z.strictObject({
  source: podMatcher.optional().describe("The pod to copy from. The default is taintkeeper's own pod."),
  targets: z.array(target).min(1).max(MAX_MATCHERS).describe('The workloads to copy to.'),
  inherit: z
    .array(z.enum(['nodeSelector', 'tolerations', 'nodeAffinity']))
    .min(1)
    .max(3)
    .default(['nodeSelector', 'tolerations'])
    .describe('What is copied.'),
  whenPlaced: z
    .enum(['Merge', 'Skip'])
    .optional()
    .describe(
      'With `Skip`, a workload that has its own selector or required affinity inherits only tolerations. Default: `Merge`.',
    ),
  priority: z
    .int32()
    .default(0)
    .describe('If several policies match, the highest priority wins, and then the first name.'),
  dryRun,
});
export type PlacementPolicySpec = z.infer<typeof placementPolicySpec>;

const kubernetesObject = z.looseObject({}).meta({ 'x-kubernetes-preserve-unknown-fields': true });

export const placementPolicyStatus = commonStatus.extend({
  sourcePod: z.string().optional().describe('The pod that the placement was read from.'),
  sourceMatcher: z
    .string()
    .optional()
    .describe('The `source` that found that pod. If you change `source`, the placement is forgotten.'),
  placement: z
    .object({
      nodeSelector: z.record(z.string(), z.string()).optional(),
      tolerations: z.array(kubernetesObject).optional(),
      nodeAffinity: z.array(kubernetesObject).optional(),
    })
    .optional()
    .describe('What workloads inherit. It is kept while the source pod is away.'),
});
