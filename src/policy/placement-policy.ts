import * as z from 'zod';
import { commonStatus, dryRun, MAX_MATCHERS, podMatcher, podMatcherWith } from './fields.ts';

const target = podMatcherWith({
  narrowDaemonSets: z
    .boolean()
    .default(false)
    .describe('DaemonSets take the selector and affinity too, which takes them off other nodes.'),
});

export const placementPolicySpec = z.strictObject({
  source: podMatcher.optional().describe("A pod matcher for the operator's pod. Omitted: taintkeeper's own."),
  targets: z
    .array(target)
    .min(1)
    .max(MAX_MATCHERS)
    .describe('Pod matchers for the workloads. Any may match.'),
  inherit: z
    .array(z.enum(['nodeSelector', 'tolerations', 'nodeAffinity']))
    .min(1)
    .max(3)
    .default(['nodeSelector', 'tolerations'])
    .describe('What the workloads take from the source.'),
  whenPlaced: z
    .enum(['Merge', 'Skip'])
    .optional()
    .describe(
      'For a workload with a selector or required affinity of its own. Skip: tolerations only. Omitted: Merge.',
    ),
  priority: z
    .int32()
    .default(0)
    .describe('One policy applies, whole: the highest priority, then the first by name.'),
  dryRun,
});
export type PlacementPolicySpec = z.infer<typeof placementPolicySpec>;

const kubernetesObject = z.looseObject({}).meta({ 'x-kubernetes-preserve-unknown-fields': true });

export const placementPolicyStatus = commonStatus.extend({
  sourcePod: z.string().optional().describe('The pod that the placement was read from.'),
  sourceMatcher: z
    .string()
    .optional()
    .describe('The source that found that pod. Another source voids the placement.'),
  placement: z
    .object({
      nodeSelector: z.record(z.string(), z.string()).optional(),
      tolerations: z.array(kubernetesObject).optional(),
      nodeAffinity: z.array(kubernetesObject).optional(),
    })
    .optional()
    .describe('What workloads inherit. It holds while the source pod is away.'),
});
