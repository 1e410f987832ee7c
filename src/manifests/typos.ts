// Typos that the API server would refuse. Read leniently, each would pass for a taint, a toleration or an object that is not there.
import * as z from 'zod';
import { effect, labelKey, labelValue } from '../policy/fields.ts';
import { validate, type Manifest } from './read.ts';

function lettersOf(word: string): string {
  return word.normalize('NFKC').replaceAll(/[\W_]/g, '').toLowerCase().replace(/s$/, '');
}

function meantBy(word: string, known: readonly string[]): string | undefined {
  return known.find((each) => each !== word && lettersOf(each) === lettersOf(word));
}

/** Other fields pass, since a later release may have them, unless they are a misspelling of these. */
function fields(shape: Record<string, z.ZodType>) {
  const optional = Object.entries(shape).map(([name, schema]) => [name, schema.nullish()] as const);
  return z.looseObject(Object.fromEntries(optional)).check(({ value, issues }) => {
    for (const name of Object.keys(value)) {
      const meant = meantBy(name, Object.keys(shape));
      if (meant)
        issues.push({ code: 'custom', input: value, path: [name], message: `must be spelt ${meant}` });
    }
  });
}

const labels = z.record(labelKey, labelValue);
const metadata = fields({ labels, annotations: z.unknown(), namespace: z.string() });
const taints = z.array(
  z.strictObject({ key: labelKey, value: labelValue.nullish(), effect, timeAdded: z.unknown().optional() }),
);
const toleration = z.strictObject({
  key: z.literal('').or(labelKey).nullish(),
  operator: z.enum(['', 'Equal', 'Exists', 'Gt', 'Lt']).nullish(),
  value: z.string().nullish(),
  effect: z.enum(['', ...effect.options]).nullish(),
  tolerationSeconds: z.number().nullish(),
});
const requirement = fields({
  key: labelKey,
  operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt']),
});
const nodeAffinity = fields({
  requiredDuringSchedulingIgnoredDuringExecution: fields({
    nodeSelectorTerms: z.array(fields({ matchExpressions: z.array(requirement) })),
  }),
});
const podSpec = fields({
  tolerations: z.array(toleration),
  nodeSelector: labels,
  affinity: fields({ nodeAffinity }),
});
const workload = fields({ template: fields({ metadata, spec: podSpec }) });
const poolSpec = fields({ taints, startupTaints: taints, requirements: z.array(fields({ key: labelKey })) });

const KINDS = [
  { kind: 'Node', apiVersion: 'v1', spec: fields({ taints }) },
  { kind: 'Namespace', apiVersion: 'v1', spec: z.unknown() },
  { kind: 'DaemonSet', apiVersion: 'apps/v1', spec: workload },
  { kind: 'Deployment', apiVersion: 'apps/v1', spec: workload },
  {
    kind: 'NodePool',
    apiVersion: 'karpenter.sh/v1',
    spec: fields({ template: fields({ metadata, spec: poolSpec }) }),
  },
].map(({ spec, ...each }) => ({ ...each, schema: fields({ metadata, spec }) }));

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

export function refuseTypos(manifest: Manifest): void {
  if (manifest.kind === 'Provisioner' && groupOf(manifest.apiVersion) === 'karpenter.sh')
    throw manifest.error({
      path: ['kind'],
      message:
        "Karpenter's Provisioners are not read; give a NodePool with its labels, requirements and taints",
    });
  const known = KINDS.find(({ kind }) => lettersOf(kind) === lettersOf(manifest.kind));
  if (!known) return;
  const group = groupOf(manifest.apiVersion);
  if (group !== groupOf(known.apiVersion)) {
    // Other projects have kinds of these names, in groups with a dot.
    if (group.includes('.') && lettersOf(group) !== lettersOf(groupOf(known.apiVersion))) return;
    throw manifest.error({ path: ['apiVersion'], message: `must be ${known.apiVersion}` });
  }
  if (manifest.kind !== known.kind)
    throw manifest.error({ path: ['kind'], message: `must be spelt ${known.kind}` });
  validate(known.schema, manifest);
}
