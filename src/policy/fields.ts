// Field schemas that several kinds share. A `.refine()` does not reach the CRD, so `cel()` repeats it there.
import * as z from 'zod';
import { DURATION_PATTERN, durationMs, MAX_DURATION_MS } from './duration.ts';
import { REMEDIATION_TAINT } from './names.ts';
import { isSharedKey, SHARED_KEYS } from './shared-taint.ts';

/** Adds checks to a schema twice: as code for files, and as CEL rules for the API server. */
export function cel<S extends z.ZodType>(
  schema: S,
  ...checks: { holds: (value: z.output<S>) => boolean; rule: string; message: string }[]
): S {
  return checks
    .reduce((refined, { holds, message }) => refined.refine(holds, message), schema)
    .meta({ 'x-kubernetes-validations': checks.map(({ rule, message }) => ({ rule, message })) });
}

/**
 * A default that the program applies. One in the CRD would be written into every object, and replicas of an earlier
 * release would then refuse them all for their unknown field.
 */
export function orElse<S extends z.ZodType>(schema: S, fallback: z.output<S>, description: string) {
  const shown = typeof fallback === 'string' ? fallback : JSON.stringify(fallback);
  const isObvious = shown === '[]' || shown === 'false';
  return schema
    .describe(isObvious ? description : `${description} Default: \`${shown}\`.`)
    .optional()
    .transform((value) => value ?? fallback);
}

const SUBDOMAIN = '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*';
const NAME = '[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?';

export const objectName = z
  .string()
  .max(253)
  .regex(new RegExp(`^${SUBDOMAIN}$`), 'must be a name of lower-case letters, digits, "-" and "."');

export const namespaceName = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/, 'must be a namespace name: lower-case letters, digits and "-"');

export const labelKey = z
  .string()
  .max(317)
  .regex(new RegExp(`^(${SUBDOMAIN}/)?${NAME}$`), 'must be a valid key, such as "example.com/name"')
  .refine((key) => key.indexOf('/') <= 253, 'the prefix may have at most 253 characters');

export const labelValue = z
  .string()
  .max(63)
  .regex(
    new RegExp(`^(${NAME})?$`),
    'must be letters, digits, "-", "_" and ".", with a letter or digit at each end',
  );

export const duration = z
  .string()
  .max(32)
  .regex(DURATION_PATTERN, 'must be a duration such as 90s or 1h30m')
  .refine((text) => durationMs(text) <= MAX_DURATION_MS, 'must be under 292 years');

export const dryRun = z
  .boolean()
  .default(false)
  .describe('The policy reports what it would do, and changes nothing.');

const requirement = cel(
  z.strictObject({
    key: labelKey,
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
    values: z.array(labelValue).max(256).optional(),
  }),
  {
    holds: ({ operator, values }) => (operator === 'In' || operator === 'NotIn') === !!values?.length,
    rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    message: 'In and NotIn need values; Exists and DoesNotExist take none',
  },
);

export const labelSelector = cel(
  z.strictObject({
    matchLabels: z.record(labelKey, labelValue).optional(),
    matchExpressions: z.array(requirement).max(32).optional(),
  }),
  {
    holds: ({ matchLabels = {}, matchExpressions = [] }) =>
      Object.keys(matchLabels).length + matchExpressions.length > 0,
    rule: '(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)',
    message: 'a selector needs matchLabels or matchExpressions: an empty one would match everything',
  },
);

const matcherFields = z.strictObject({
  namespace: namespaceName.optional().describe("The name of the pod's namespace."),
  namespaceSelector: labelSelector.optional().describe("Selects by the labels of the pod's namespace."),
  podSelector: labelSelector.optional().describe('Selects by the labels of the pod or pod template.'),
});
export type PodMatcher = z.infer<typeof matcherFields> & {
  /** Added by compiling, from the policy's status. See `trust.ts`. */
  pinnedTo?: readonly string[];
  /** Added by compiling. See `admittedAgents`. */
  isForDaemonSets?: boolean;
  /** Added by compiling: the DaemonSets, as `namespace/name`, that it does not pick. See `withExceptions`. */
  except?: readonly string[];
};

const needsOneField = {
  holds: (matcher: PodMatcher) => !!(matcher.namespace ?? matcher.namespaceSelector ?? matcher.podSelector),
  // `namespace` is a reserved word in CEL, and Kubernetes 1.30 accepts only its escaped form.
  rule: 'has(self.__namespace__) || has(self.namespaceSelector) || has(self.podSelector)',
  message: 'a pod matcher needs namespace, namespaceSelector or podSelector',
};

export const podMatcher = cel(matcherFields, needsOneField);

export function podMatcherWith<Shape extends z.ZodRawShape>(shape: Shape) {
  const extended = z.strictObject({ ...matcherFields.shape, ...shape });
  return cel(extended, { ...needsOneField, holds: (value: object) => needsOneField.holds(value) });
}

export const MAX_MATCHERS = 64;

/** Taint keys that Kubernetes manages. */
export const MANAGED_PREFIXES = ['node.kubernetes.io/', 'node.cloudprovider.kubernetes.io/'];

export const effect = z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']);

export const taintFields = {
  key: cel(
    labelKey,
    {
      holds: (key) => key !== REMEDIATION_TAINT && !MANAGED_PREFIXES.some((prefix) => key.startsWith(prefix)),
      rule: [
        `self != '${REMEDIATION_TAINT}'`,
        ...MANAGED_PREFIXES.map((each) => `!self.startsWith('${each}')`),
      ].join(' && '),
      message: `${REMEDIATION_TAINT} and keys under ${MANAGED_PREFIXES.join(' and ')} are reserved`,
    },
    {
      holds: (key) => !isSharedKey(key),
      rule: SHARED_KEYS.map((each) => `self != '${each}'`).join(' && '),
      message:
        'this key is reserved for the shared taint. To use the shared taint in a StartupGate, omit spec.taint',
    },
  ).describe("The taint's key."),
  value: labelValue.optional().describe("The taint's value."),
};

const condition = z.object({
  type: z.string(),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: z.string(),
  message: z.string(),
  observedGeneration: z.int().optional(),
  lastTransitionTime: z.string().meta({ format: 'date-time' }),
});
export type Condition = z.infer<typeof condition>;

export const commonStatus = z.object({
  observedGeneration: z.int().optional().describe('The generation that this status describes.'),
  conditions: z
    .array(condition)
    .optional()
    .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] })
    .describe('`Ready` says whether the policy is in force. `Degraded` names problems that need attention.'),
});
export type CommonStatus = z.infer<typeof commonStatus>;

export function count(description: string) {
  return z.int().optional().describe(description);
}
