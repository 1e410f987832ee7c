import * as z from 'zod';
import { expressionSchema } from './feature-expression.ts';
import {
  cel,
  commonStatus,
  count,
  dryRun,
  duration,
  effect,
  MAX_MATCHERS,
  orElse,
  podMatcher,
  taintFields,
} from './fields.ts';
import { nodeLimit } from './node-limit.ts';
import { trustedNamespaces } from './trust.ts';

// With these sizes, the CEL rule on each expression fits the API server's cost budget.
const MAX_RULES = 32;
const MAX_ALTERNATIVES = 8;
const MAX_TERMS = 32;
const MAX_TERMS_OF_ALTERNATIVE = 8;
const MAX_EXPRESSIONS = 16;

export const NODE_FEATURES = ['node.label', 'node.condition', 'node.info', 'node.allocatable'] as const;

const termFields = z.strictObject({
  feature: z
    .string()
    .min(1)
    .max(253)
    .refine(
      (name) => name.toLowerCase() !== 'rule.matched',
      'rule.matched is not supported: repeat the terms of the rule that it refers to',
    )
    .refine(
      (name) => !/^node\./i.test(name) || NODE_FEATURES.some((each) => each === name.toLowerCase()),
      `the Node's own features are ${NODE_FEATURES.join(', ')}`,
    )
    .describe('The feature, such as `node.label` or `kernel.loadedmodule`. Case does not matter.'),
  matchExpressions: z
    .record(z.string(), expressionSchema)
    .refine(
      (map) => Object.keys(map).length <= MAX_EXPRESSIONS,
      `may have at most ${MAX_EXPRESSIONS} entries`,
    )
    .meta({ maxProperties: MAX_EXPRESSIONS })
    .optional()
    .describe('An expression for each named element. All must match.'),
  matchName: expressionSchema.optional().describe('The name of at least one element must match this.'),
});

// The API server prunes a mistyped field, and the term that is left would match every node.
const term = cel(termFields, {
  holds: ({ matchExpressions, matchName }) => !!(matchExpressions ?? matchName),
  rule: 'has(self.matchExpressions) || has(self.matchName)',
  message: 'a term needs matchExpressions or matchName',
});
export type FeatureTerm = z.infer<typeof term>;

const LEFT_TO_NFD = 'Ignored, so that you can copy a NodeFeatureRule.';
const ignoredMap = z.record(z.string(), z.string()).optional().describe(LEFT_TO_NFD);
const ignoredText = z.string().optional().describe(LEFT_TO_NFD);

/** What a NodeFeatureRule may set besides taints. */
export const NFD_OUTPUTS = {
  labels: ignoredMap,
  labelsTemplate: ignoredText,
  annotations: ignoredMap,
  extendedResources: ignoredMap,
  vars: ignoredMap,
  varsTemplate: ignoredText,
};

const rule = cel(
  z.strictObject({
    name: z.string().min(1).max(253).describe("The rule's name in status and Events."),
    taints: z
      .array(z.strictObject({ ...taintFields, effect: effect.describe("The taint's effect.") }))
      .max(16)
      .default([])
      .describe('The taints for a node that matches.'),
    matchFeatures: z.array(term).max(MAX_TERMS).optional().describe('Terms that must all match.'),
    matchAny: z
      .array(z.strictObject({ matchFeatures: z.array(term).min(1).max(MAX_TERMS_OF_ALTERNATIVE) }))
      .max(MAX_ALTERNATIVES)
      .optional()
      .describe('Alternatives, each with its own `matchFeatures`. At least one must match.'),
    ...NFD_OUTPUTS,
  }),
  {
    holds: ({ matchFeatures = [], matchAny = [] }) => matchFeatures.length + matchAny.length > 0,
    rule: '(has(self.matchFeatures) && size(self.matchFeatures) > 0) || (has(self.matchAny) && size(self.matchAny) > 0)',
    message: 'a rule needs a term in matchFeatures or matchAny: with none it would taint every node',
  },
);
export type RuleEntry = z.infer<typeof rule>;

export const nodeTaintRuleSpec = z.strictObject({
  rules: z.array(rule).min(1).max(MAX_RULES).describe("Rules in the grammar of NFD's NodeFeatureRule."),
  tolerate: z
    .array(podMatcher)
    .max(MAX_MATCHERS)
    .default([])
    .describe('The pods that get tolerations for these taints.'),
  maxNoExecuteNodes: nodeLimit
    .default('10%')
    .describe('How many nodes may have a NoExecute taint from this object.'),
  settleTime: orElse(
    duration,
    '30s',
    'How long a change must last before a NoExecute taint is added, or any taint is removed.',
  ),
  dryRun,
});
export type NodeTaintRuleSpec = z.infer<typeof nodeTaintRuleSpec>;

export const nodeTaintRuleStatus = commonStatus.extend({
  trustedNamespaces,
  nodesMatched: count('Nodes that some rule matches.'),
  nodesTainted: count('Nodes that carry a taint from this object.'),
  nodesWaiting: count('Matching nodes whose taint is still held back.'),
  nodesUnknown: count('Nodes that could not be evaluated. They keep the taints they have.'),
  nodesInConflict: count("Matched nodes where someone else's taint has the same key and effect."),
});
