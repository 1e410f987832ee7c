// Admission of a Node.
import type * as z from 'zod';
import { roomForRecord } from '../model/record.ts';
import { RECORD_ANNOTATION } from '../policy/names.ts';
import { own, type nodeSchema } from '../scheduling/objects.ts';
import { planRegistration } from '../taints/node-registration.ts';
import type { Action } from './actions.ts';
import { Patch } from './patch.ts';
import type { Mutation, Request, AdmissionContext } from './types.ts';

export function mutateNode(
  request: Request,
  { metadata, spec }: z.infer<typeof nodeSchema>,
  context: AdmissionContext,
): Mutation {
  const taints = spec?.taints ?? [];
  const before = own(metadata.annotations, RECORD_ANNOTATION);
  const isFromKubelet = !!request.user?.startsWith('system:node:');
  const { additions, recordText } = planRegistration(
    {
      labels: metadata.labels ?? {},
      taints,
      recordText: before,
      roomForRecord: roomForRecord(metadata.annotations),
      isFromKubelet,
    },
    context.policies,
  );

  const patch = new Patch(request.object);
  const added = additions.map(({ taint }) => taint);
  patch.grow(['spec', 'taints'], spec?.taints, [...taints, ...added]);
  patch.annotate(RECORD_ANNOTATION, recordText);
  const actions = additions.map(({ policy, taint }): Action => ({ policy, type: 'taint', taint }));
  return { operations: patch.operations, actions, warnings: [] };
}
