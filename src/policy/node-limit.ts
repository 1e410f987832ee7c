// A number of nodes: a count, or a share of all nodes.
import * as z from 'zod';

const SHARE = /^(100|[1-9]?[0-9])%$/;
const MESSAGE = 'must be a number such as 3, or a percentage from 0% to 100%';

export const nodeLimit = z
  .union([z.int32().min(0, MESSAGE), z.string().regex(SHARE, MESSAGE)], MESSAGE)
  .meta({ 'x-kubernetes-int-or-string': true, minimum: 0, pattern: SHARE.source });
export type NodeLimit = z.infer<typeof nodeLimit>;

/** A share is rounded up. */
export function resolveLimit(limit: NodeLimit, nodeCount: number): number {
  return typeof limit === 'number' ? limit : Math.ceil((Number.parseInt(limit) * nodeCount) / 100);
}
