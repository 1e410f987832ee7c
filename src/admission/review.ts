// The AdmissionReview envelope.
import { formatProblem } from '../policy/problems.ts';
import { isRecord } from '../scheduling/objects.ts';
import { summarize } from './actions.ts';
import { toJsonPatch } from './patch.ts';
import type { Mutation, Request } from './types.ts';

const API_VERSION = 'admission.k8s.io/v1';

export interface Review extends Request {
  uid: string;
  /** For the log. A pod from a controller has only a generateName. */
  name: string;
}

function textOf(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

function fieldsOf(value: unknown): Record<string, unknown> {
  return isRecord(value) ? value : {};
}

/** Returns the review, or why the body is not one. What the object holds is not looked at here. */
export function readReview(body: unknown): Review | string {
  if (!isRecord(body) || body.kind !== 'AdmissionReview') return 'the body is not an AdmissionReview';
  if (body.apiVersion !== API_VERSION) return `the AdmissionReview's apiVersion must be ${API_VERSION}`;
  const { request } = body;
  if (!isRecord(request)) return 'the AdmissionReview has no request';
  const uid = textOf(request.uid);
  if (!uid) return 'the AdmissionReview has no request.uid';
  const kind = fieldsOf(request.kind);
  const metadata = fieldsOf(fieldsOf(request.object).metadata);
  return {
    uid,
    name: textOf(request.name) || textOf(metadata.name) || textOf(metadata.generateName),
    group: textOf(kind.group),
    kind: textOf(kind.kind),
    operation: textOf(request.operation),
    namespace: textOf(request.namespace) || textOf(metadata.namespace),
    subResource: textOf(request.subResource),
    dryRun: request.dryRun === true,
    user: textOf(fieldsOf(request.userInfo).username),
    fieldManager: textOf(fieldsOf(request.options).fieldManager),
    object: request.object,
    oldObject: request.oldObject,
  };
}

/** The answer, which always allows. */
export function allow(uid: string, { operations, actions, warnings, unreadable }: Mutation) {
  const all = unreadable ? [...warnings, `admitted unchanged: ${formatProblem(unreadable)}`] : warnings;
  const isPatched = operations.length > 0;
  return {
    apiVersion: API_VERSION,
    kind: 'AdmissionReview',
    response: {
      uid,
      allowed: true,
      patchType: isPatched ? 'JSONPatch' : undefined,
      patch: isPatched ? Buffer.from(JSON.stringify(toJsonPatch(operations))).toString('base64') : undefined,
      warnings: all.length > 0 ? all.map((warning) => `taintkeeper: ${warning}`) : undefined,
      auditAnnotations:
        actions.length > 0
          ? { applied: summarize(actions, false), 'dry-run': summarize(actions, true) }
          : undefined,
    },
  };
}
