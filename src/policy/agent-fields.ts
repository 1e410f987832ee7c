// The schemas of a gate's `except` and `extraTolerations`.
import * as z from 'zod';
import { cel, effect, labelKey, labelValue, namespaceName, objectName } from './fields.ts';

/** A schema's pattern without its anchors. */
function patternOf(schema: z.ZodString): string {
  return (z.toJSONSchema(schema).pattern ?? '').slice(1, -1);
}

export const daemonSetName = z
  .string()
  .max(317)
  .regex(
    new RegExp(`^${patternOf(namespaceName)}/${patternOf(objectName)}$`),
    'must be namespace/name, such as "monitoring/profiler"',
  );

/** Kubernetes' own rules for a pod's toleration. An empty field counts as omitted. */
export const toleration = cel(
  z.strictObject({
    key: z
      .string()
      .max(317)
      .regex(new RegExp(`^(${patternOf(labelKey)})?$`), 'must be a valid key, such as "example.com/name"')
      .optional()
      .describe("The taint's key. Leave it out to tolerate every key."),
    operator: z
      .enum(['Equal', 'Exists', ''])
      .optional()
      .describe('`Exists` tolerates any value. Default: `Equal`.'),
    value: labelValue.optional().describe("The taint's value, for `Equal`."),
    effect: z
      .enum([...effect.options, ''])
      .optional()
      .describe("The taint's effect. Leave it out to tolerate every effect."),
    tolerationSeconds: z
      .int()
      .optional()
      .describe('How long a pod may stay on a node with a NoExecute taint.'),
  }),
  {
    holds: ({ key = '' }) => key.indexOf('/') <= 253,
    rule: "!has(self.key) || self.key.indexOf('/') <= 253",
    message: "the key's prefix may have at most 253 characters",
  },
  {
    holds: ({ key, operator }) => !!key || operator === 'Exists',
    rule: "(has(self.key) && self.key != '') || (has(self.operator) && self.operator == 'Exists')",
    message: 'a toleration with no key needs the operator Exists',
  },
  {
    holds: ({ operator, value }) => operator !== 'Exists' || !value,
    rule: "!has(self.operator) || self.operator != 'Exists' || !has(self.value) || self.value == ''",
    message: 'the operator Exists takes no value',
  },
  {
    holds: (each) => each.tolerationSeconds === undefined || each.effect === 'NoExecute',
    rule: "!has(self.tolerationSeconds) || (has(self.effect) && self.effect == 'NoExecute')",
    message: 'tolerationSeconds needs the effect NoExecute',
  },
);
