import jsonPatch from 'fast-json-patch';
import { mutate } from '../../src/admission/mutate.ts';
import { toJsonPatch } from '../../src/admission/patch.ts';
import { readReview } from '../../src/admission/review.ts';
import { fileContext } from '../../src/state/file-context.ts';
import { compile, pod, review } from '../builders.ts';

export const POOL_TOLERATION = { key: 'dedicated', operator: 'Equal', value: 'ops', effect: 'NoSchedule' };
export const ON_POOL = { nodeSelector: { pool: 'ops' }, tolerations: [POOL_TOLERATION] };

export const contextOf = (policies, spec: any = ON_POOL, metadata = {}) =>
  fileContext(compile(...policies), pod('operator', { spec, metadata }));

export const specOf = ({ spec }) => (spec.jobTemplate?.spec.template ?? spec.template)?.spec ?? spec;

/** Admits an object, and applies the patch with an independent RFC 6902 library. */
export function admit(object, context, request = {}): any {
  const sent = JSON.parse(JSON.stringify(review(object, request)));
  const mutation = mutate(readReview(sent) as never, context);
  const patch = JSON.parse(JSON.stringify(toJsonPatch(mutation.operations)));
  const result: any = jsonPatch.applyPatch(sent.request.object, patch, true, false, false).newDocument;
  return { ...mutation, patch, result, spec: result?.spec && specOf(result) };
}
