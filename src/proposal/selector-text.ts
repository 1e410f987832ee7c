// Label selectors as `kubectl -l` takes them.
import type { Expression } from './draft.ts';

function parseRequirement(text: string): Expression | undefined {
  const [, not, bare] = /^(!?)\s*([\w./-]+)$/.exec(text) ?? [];
  if (bare) return { key: bare, operator: not ? 'DoesNotExist' : 'Exists' };
  const [, key, sign, value = ''] = /^([\w./-]+)\s*(==?|!=)\s*([\w.-]*)$/.exec(text) ?? [];
  if (key) return { key, operator: sign === '!=' ? 'NotIn' : 'In', values: [value] };
  const [, setKey, word, list = ''] = /^([\w./-]+)\s+(in|notin)\s*\(([^()]*)\)$/.exec(text) ?? [];
  const values = list.split(',').map((each) => each.trim());
  return setKey ? { key: setKey, operator: word === 'in' ? 'In' : 'NotIn', values } : undefined;
}

/** Undefined when it is malformed, or compares numbers, which a LabelSelector cannot. */
export function parseSelector(text: string): Expression[] | undefined {
  const parts = text.trim() ? text.split(/,(?![^(]*\))/) : [];
  const requirements = parts.flatMap((part) => parseRequirement(part.trim()) ?? []);
  return requirements.length === parts.length ? requirements : undefined;
}
