// node-readiness-controller's NodeReadinessRules, as gates.
import * as z from 'zod';
import { effect, labelSelector } from '../policy/fields.ts';
import { firstProblem, formatProblem } from '../policy/problems.ts';
import { notTranslated, unknownFieldNotes, type Drafted, type GateDraft, type GateSpec } from './draft.ts';

const status = z.enum(['True', 'False', 'Unknown']);
const condition = z.looseObject({
  type: z.string(),
  requiredStatus: status,
  defaultStatus: status.nullish(),
});
const selector = z.strictObject({
  matchLabels: z.record(z.string(), z.string()).nullish(),
  matchExpressions: z.array(z.unknown()).nullish(),
});
const ruleSpec = z.looseObject({
  conditions: z.array(condition),
  conditionPolicy: z.enum(['allOf', 'anyOf']).nullish(),
  enforcementMode: z.enum(['bootstrap-only', 'continuous']),
  taint: z.object({ key: z.string(), value: z.string().nullish(), effect }),
  nodeSelector: selector
    .nullish()
    .transform((given): unknown => {
      const parts = Object.entries(given ?? {}).filter(([, part]) => Object.keys(part ?? {}).length > 0);
      return parts.length > 0 ? Object.fromEntries(parts) : undefined;
    })
    .pipe(labelSelector.optional()),
  dryRun: z.boolean().nullish(),
});
type RuleSpec = z.infer<typeof ruleSpec>;

/** A gate that asked for more than the rule does would keep nodes closed that the rule opens. */
function whyStricter({ conditions, conditionPolicy }: RuleSpec): string | undefined {
  if (conditionPolicy === 'anyOf' && conditions.length > 1)
    return 'It has conditionPolicy anyOf, and a gate waits for all of its conditions.';
  const optional = conditions.find((each) => (each.defaultStatus ?? 'Unknown') === each.requiredStatus);
  return (
    optional &&
    `By its defaultStatus a node without ${optional.type} passes, and a gate would keep it closed.`
  );
}

export function fromReadinessRule(name: string, rawSpec: unknown): Drafted<GateDraft> {
  const source = `NodeReadinessRule ${name}`;
  const parsed = ruleSpec.safeParse(rawSpec);
  if (!parsed.success) return notTranslated(source, formatProblem(firstProblem(parsed.error, rawSpec)));
  const why = whyStricter(parsed.data);
  if (why) return notTranslated(source, why);

  const { conditions, enforcementMode, taint, nodeSelector, dryRun } = parsed.data;
  const spec: GateSpec = {
    taint: { key: taint.key, ...(taint.value && { value: taint.value }), effect: taint.effect },
    waitFor: conditions.map(({ type, requiredStatus }) => ({
      nodeCondition: { type, status: requiredStatus },
    })),
    ...(nodeSelector && { nodeSelector }),
    taintNewNodes: true,
    onTimeout: 'Keep',
    ...(dryRun && { dryRun }),
  };
  const notes = [
    `From ${source}. As with the rule, a timeout opens no node.`,
    'Delete the rule once this gate is in force on every pool, and no node is waiting, because deleting a rule removes its taint.',
    'If the pods that report the conditions do not tolerate the taint, name them under tolerate.',
    ...unknownFieldNotes(parsed.data, ruleSpec.shape),
    ...conditions.flatMap((each) => unknownFieldNotes(each, condition.shape)),
  ];
  if (enforcementMode === 'continuous' && taint.effect === 'NoSchedule') {
    spec.closeAgain = { when: ['AgentUnready'] };
    notes.push(
      'The rule taints every failing node at once. closeAgain waits for unreadyFor, and stops at maxNodes.',
    );
  } else if (enforcementMode === 'continuous')
    notes.push(`Does not carry over: enforcementMode continuous. A gate closes again only with NoSchedule.`);
  return { drafts: [{ kind: 'StartupGate', name, spec, notes }], notes: [] };
}
