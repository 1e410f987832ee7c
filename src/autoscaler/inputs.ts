// The fields of Nodes, DaemonSets and Pods that a template node depends on.
import * as z from 'zod';
import {
  metadataSchema,
  nodeSchema,
  own,
  podSpecSchema,
  taintSchema,
  type Metadata,
} from '../scheduling/objects.ts';
import { demandSchema, resourceList } from '../scheduling/requests.ts';

const text = z.string().nullish();
const metadata = metadataSchema.extend({ name: z.string() });
const spec = podSpecSchema.extend({ ...demandSchema.shape, priorityClassName: text, preemptionPolicy: text });

export const sampleNodeSchema = nodeSchema.extend({
  metadata,
  spec: z.object({ taints: z.array(taintSchema).nullish(), unschedulable: z.boolean().nullish() }).nullish(),
  status: z
    .object({
      capacity: resourceList,
      allocatable: resourceList,
      conditions: z.array(z.object({ type: text, status: text, lastTransitionTime: text })).nullish(),
    })
    .nullish(),
});
export type SampleNode = z.infer<typeof sampleNodeSchema>;

export const daemonSetSchema = z.object({ metadata, spec: z.object({ template: z.object({ spec }) }) });
export type DaemonSet = z.infer<typeof daemonSetSchema>;

/** How another controller's pod asks the autoscaler to count it as a DaemonSet's. */
export function isAnnotatedDaemon({ annotations }: Metadata): boolean {
  return own(annotations, 'cluster-autoscaler.kubernetes.io/daemonset-pod') === 'true';
}

export const nodePodSchema = z.object({
  metadata: metadataSchema,
  spec,
  status: z.object({ phase: text }).nullish(),
});
export type NodePod = z.infer<typeof nodePodSchema>;
