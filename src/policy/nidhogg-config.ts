// nidhogg's configuration, and the taints that it manages.
import { parseDocument } from 'yaml';
import * as z from 'zod';
import { firstProblem, formatProblem } from './problems.ts';
import { valueAt } from '../scheduling/objects.ts';

export const NIDHOGG_PREFIX = 'nidhogg.uswitch.com';

export const configSchema = z.looseObject({
  daemonsets: z.array(z.object({ name: z.string(), namespace: z.string() })).nullish(),
  nodeSelector: z
    .union([
      z.array(z.string()),
      z.record(z.string(), z.string()).transform((map) => [
        Object.entries(map)
          .map((pair) => pair.join('='))
          .join(),
      ]),
    ])
    .nullish(),
  taintNamePrefix: z.string().nullish(),
  taintEffect: z.string().nullish(),
  taintRemovalDelayInSeconds: z.int().nonnegative().nullish(),
});
export type Config = z.infer<typeof configSchema>;

/** `data` is a ConfigMap's. */
function configText(data: unknown): string {
  const text = valueAt(data, ['config.json']) ?? valueAt(data, ['config.yaml']);
  return typeof text === 'string' ? text : '';
}

export function isNidhoggConfig(data: unknown): boolean {
  return /\bdaemonsets["']?\s*:/i.test(configText(data));
}

/** The configuration in a ConfigMap's data, or why there is none. */
export function parseConfig(data: unknown): Config | string {
  const document = parseDocument(configText(data), { prettyErrors: false, logLevel: 'error' });
  if (document.errors[0]) return `It is neither JSON nor YAML: ${document.errors[0].message}`;
  try {
    const raw: unknown = document.toJS();
    const parsed = configSchema.safeParse(raw);
    return parsed.success ? parsed.data : formatProblem(firstProblem(parsed.error, raw));
  } catch {
    return 'Its YAML aliases cannot be resolved.';
  }
}

export function nidhoggKey(config: Config, { namespace, name }: { namespace: string; name: string }): string {
  return `${config.taintNamePrefix || NIDHOGG_PREFIX}/${namespace}.${name}`;
}
