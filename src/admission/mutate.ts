// Decides which objects are patched at all, and hands each to its mutator.
import * as z from 'zod';
import { IGNORE_LABEL, PROBE_LABEL } from '../policy/names.ts';
import { firstProblem } from '../policy/problems.ts';
import {
  isMirrorPod,
  metadataSchema,
  nodeSchema,
  own,
  podSchema,
  valueAt,
  type Metadata,
} from '../scheduling/objects.ts';
import { reportingDryRuns } from './dry-runs.ts';
import { mutateNode } from './node.ts';
import { Patch, type Path } from './patch.ts';
import { unchanged, type Mutation, type Request, type AdmissionContext } from './types.ts';
import { mutateWorkload } from './workload.ts';

interface Row {
  group: string;
  operations: string[];
  templatePath: Path;
}

const TEMPLATE = ['spec', 'template'];

/**
 * A Pod's nodeSelector and a Job's template are immutable, so patching them on UPDATE would fail the update.
 * ReplicaSets are absent because a Deployment that finds its ReplicaSet's template changed makes another, for ever.
 */
const WORKLOADS = new Map<string, Row>([
  ['Pod', { group: '', operations: ['CREATE'], templatePath: [] }],
  ['DaemonSet', { group: 'apps', operations: ['CREATE', 'UPDATE'], templatePath: TEMPLATE }],
  ['Deployment', { group: 'apps', operations: ['CREATE', 'UPDATE'], templatePath: TEMPLATE }],
  ['StatefulSet', { group: 'apps', operations: ['CREATE', 'UPDATE'], templatePath: TEMPLATE }],
  [
    'CronJob',
    { group: 'batch', operations: ['CREATE', 'UPDATE'], templatePath: ['spec', 'jobTemplate', ...TEMPLATE] },
  ],
  ['Job', { group: 'batch', operations: ['CREATE'], templatePath: TEMPLATE }],
]);

const withMetadata = z.object({ metadata: metadataSchema.nullish() });

export const ADMITTED_KINDS = ['Node', ...WORKLOADS.keys()];

export function isIgnored(metadata: Pick<Metadata, 'labels'> | null | undefined): boolean {
  return own(metadata?.labels, IGNORE_LABEL) === 'true';
}

function unreadable(error: z.ZodError, object: unknown, prefix: Path = []): Mutation {
  const { path, message } = firstProblem(error, valueAt(object, prefix));
  return { ...unchanged(), unreadable: { path: [...prefix, ...path], message } };
}

function admitNode(request: Request, context: AdmissionContext): Mutation {
  if (request.operation !== 'CREATE') return unchanged();
  const node = nodeSchema.safeParse(request.object);
  if (!node.success) return unreadable(node.error, request.object);
  if (isIgnored(node.data.metadata)) return unchanged();
  return reportingDryRuns(context, (each) => mutateNode(request, node.data, each));
}

/** Failing open hides a webhook that is not reached, so `doctor` asks for a sign of life. */
function answerProbe({ object }: Request): Mutation {
  const patch = new Patch(object);
  const path = ['metadata', 'annotations', PROBE_LABEL];
  if (valueAt(object, path) === undefined) patch.set(path, 'answered');
  return { ...unchanged(), operations: patch.operations };
}

export function mutate(request: Request, context: AdmissionContext): Mutation {
  if (request.subResource) return unchanged();
  if (request.kind === 'Node' && request.group === '') return admitNode(request, context);
  const row = WORKLOADS.get(request.kind);
  if (row?.group !== request.group || !row.operations.includes(request.operation)) return unchanged();

  const { templatePath } = row;
  const pod = podSchema.safeParse(valueAt(request.object, templatePath));
  const outer = templatePath.length === 0 ? pod : withMetadata.safeParse(request.object);
  if (!outer.success) return unreadable(outer.error, request.object);
  const { metadata } = outer.data;
  if (isIgnored(metadata) || isMirrorPod(metadata)) return unchanged();
  if (request.dryRun && own(metadata?.labels, PROBE_LABEL) === 'true') return answerProbe(request);
  if (!pod.success) return unreadable(pod.error, request.object, templatePath);
  if (isIgnored(pod.data.metadata)) return unchanged();
  const workload = { request, metadata, pod: pod.data, templatePath };
  return reportingDryRuns(context, (each) => mutateWorkload(workload, each));
}
