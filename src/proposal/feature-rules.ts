// The rules of a NodeFeatureRule that taint, as a NodeTaintRule.
import * as z from 'zod';
import { isDroppedByNfd } from '../policy/nfd.ts';
import { NFD_OUTPUTS } from '../policy/node-taint-rule.ts';
import { isValid, parsePolicy } from '../policy/parse.ts';
import { firstProblem, formatProblem } from '../policy/problems.ts';
import { notTranslated, type Drafted } from './draft.ts';

const taint = z.object({ key: z.string(), value: z.string().nullish(), effect: z.string() });
const featureRuleSpec = z.object({
  rules: z.array(z.looseObject({ name: z.string(), taints: z.array(taint).nullish() })),
});

export function fromFeatureRule(name: string, rawSpec: unknown): Drafted {
  const source = `NodeFeatureRule ${name}`;
  const parsed = featureRuleSpec.safeParse(rawSpec);
  if (!parsed.success) return notTranslated(source, formatProblem(firstProblem(parsed.error, rawSpec)));

  const left: string[] = [];
  const leave = (what: string, why: string) => left.push(...notTranslated(`${what} in ${source}`, why).notes);
  const rules = parsed.data.rules.flatMap((given) => {
    const taints = (given.taints ?? []).filter(({ key }) => {
      if (isDroppedByNfd(key)) leave(`the taint ${key}`, 'NFD never sets such a key, and taintkeeper would.');
      return !isDroppedByNfd(key);
    });
    if (taints.length === 0) return [];
    const fields = Object.entries(given).filter(
      ([field, value]) => value && !Object.hasOwn(NFD_OUTPUTS, field),
    );
    const rule = { ...Object.fromEntries(fields), taints };
    const alone = parsePolicy('NodeTaintRule', name, { rules: [rule] });
    if (isValid(alone)) return [rule];
    // The path is given from the rule on, since it was parsed alone.
    const { path, message } = alone.problem;
    leave(`the rule ${given.name}`, formatProblem({ path: path.slice(3), message }));
    return [];
  });
  if (rules.length === 0) return { drafts: [], notes: left };

  const notes = [
    `From the rules of ${source} that taint. Its labels, annotations, resources and vars stay with NFD.`,
    "It is a dry run until the chart's enableTaints is set. To take those taints over with no gap, follow Moving from NFD in docs/taint-rules.md.",
    "NFD's own enableTaints is off by default. If yours is, no node has these taints today.",
  ];
  if (rules.some(({ taints }) => taints.some(({ effect }) => effect === 'NoExecute')))
    notes.push(
      'NFD sets NoExecute on every matching node. Here maxNoExecuteNodes limits it, to 10% unless set.',
    );
  return { drafts: [{ kind: 'NodeTaintRule', name, spec: { rules }, notes }], notes: left };
}
