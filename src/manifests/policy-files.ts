// `--policy` and `--operator-pod`.
import * as z from 'zod';
import { defaultPolicies } from '../policy/defaults.ts';
import { objectName } from '../policy/fields.ts';
import { KIND_NAMES, policyId } from '../policy/kinds.ts';
import { API_VERSION } from '../policy/names.ts';
import { parsePolicy } from '../policy/parse.ts';
import { namespaceOf } from '../policy/placement.ts';
import { compilePolicies, setOf, type PolicySet } from '../policy/policy-set.ts';
import { REMEDIATION_TEMPLATE } from '../policy/remediation-template.ts';
import { UsageError } from '../policy/usage-error.ts';
import { pinsIn } from '../policy/trust.ts';
import { podSchema, type Pod } from '../scheduling/objects.ts';
import { manifestsOf, readSourceFiles, validate, type Manifest } from './read.ts';

export interface PolicyFlags {
  policy?: string[];
  operatorPod?: string;
  enableTaints?: boolean;
}

const envelope = z.strictObject({
  apiVersion: z.literal(API_VERSION),
  kind: z.enum(KIND_NAMES),
  metadata: z.object({ name: objectName }),
  spec: z.unknown().optional(),
  status: z.unknown().optional(),
});

const templateEnvelope = envelope.extend({
  kind: z.literal(REMEDIATION_TEMPLATE.kind),
  spec: REMEDIATION_TEMPLATE.spec,
});

/** A NodeRemediationTemplate may stand among policies. It is checked, and has no effect on any command. */
export function withoutTemplates(manifests: readonly Manifest[]): Manifest[] {
  const isTemplate = ({ kind }: Manifest): boolean => kind === REMEDIATION_TEMPLATE.kind;
  for (const template of manifests.filter(isTemplate)) validate(templateEnvelope, template);
  return manifests.filter((each) => !isTemplate(each));
}

async function readOperatorPod(file: string): Promise<Pod> {
  const [manifest, another] = manifestsOf(await readSourceFiles([file]));
  if (!manifest) throw new UsageError(`${file}: holds no Pod`);
  if (another)
    throw another.error({
      path: [],
      message: '--operator-pod takes a file with one Pod, but this file has a second object',
    });
  if (manifest.kind !== 'Pod') throw manifest.error({ path: ['kind'], message: 'must be Pod' });
  return validate(podSchema, manifest);
}

async function readPolicies(files: readonly string[], flags: PolicyFlags): Promise<PolicySet> {
  const sources = await readSourceFiles(files);
  const empty = sources.find((source) => manifestsOf([source]).length === 0);
  if (empty) throw new UsageError(`${empty.name}: holds no policy`);
  return compileManifests(manifestsOf(sources), flags);
}

export function compileManifests(manifests: readonly Manifest[], flags: PolicyFlags): PolicySet {
  const origins = new Map<string, Manifest>();
  const parsed = withoutTemplates(manifests).map((manifest) => {
    const { kind, metadata, spec, status } = validate(envelope, manifest);
    const id = policyId({ kind, name: metadata.name });
    if (origins.has(id))
      throw manifest.error({ path: ['metadata', 'name'], message: `${id} is defined twice` });
    origins.set(id, manifest);
    return { ...parsePolicy(kind, metadata.name, spec), pins: pinsIn(status) };
  });
  const policies = compilePolicies(parsed, flags);
  for (const [id, manifest] of origins) {
    const invalid = setOf(id, policies).invalid.get(id);
    if (invalid) throw manifest.error(invalid.problem);
  }
  return policies;
}

export async function loadPolicyFiles(
  flags: PolicyFlags,
): Promise<{ policies: PolicySet; operatorPod: Pod | undefined }> {
  const operatorPod = flags.operatorPod === undefined ? undefined : await readOperatorPod(flags.operatorPod);
  const policies = flags.policy
    ? await readPolicies(flags.policy, flags)
    : compilePolicies(defaultPolicies(operatorPod && namespaceOf(operatorPod)));
  return { policies, operatorPod };
}
