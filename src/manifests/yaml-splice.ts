// Rewrites a YAML document to a new value by editing its text, so that all that did not change stays as written.
import { isDeepStrictEqual } from 'node:util';
import { isCollection, isMap, isNode, isPair, isScalar, isSeq, stringify, visit } from 'yaml';
import type { Document, Pair, YAMLMap, YAMLSeq } from 'yaml';
import { isRecord, own } from '../scheduling/objects.ts';
import { parseYaml } from './yaml.ts';

export interface Edit {
  from: number;
  to: number;
  text: string;
}

/** Quotes what Kubernetes' YAML 1.1 would misread, such as `on`. */
export function toYaml(value: unknown, flow = false): string {
  const options = {
    compat: 'yaml-1.1',
    lineWidth: 0,
    aliasDuplicateObjects: false,
    flowCollectionPadding: false,
  };
  return stringify(value, { ...options, collectionStyle: flow ? 'flow' : 'any' });
}

/** Edits at one place keep their order. */
export function applyEdits(text: string, edits: readonly Edit[]): string {
  let [result, position] = ['', 0];
  for (const edit of edits.toSorted((a, b) => a.from - b.from)) {
    result += text.slice(position, edit.from) + edit.text;
    position = edit.to;
  }
  return result + text.slice(position);
}

function startOf(node: unknown): number {
  return isNode(node) ? (node.range?.[0] ?? 0) : 0;
}

/** Where the last thing written in a node ends. A block's own range takes in the comments that follow it. */
function endOf(node: unknown): number {
  if (isPair(node)) return Math.max(endOf(node.key), endOf(node.value));
  if (isCollection(node) && !node.flow) return endOf(node.items.at(-1));
  return isNode(node) ? (node.range?.[1] ?? 0) : 0;
}

class Splicer {
  readonly edits: Edit[] = [];
  readonly changed = new Set<unknown>();

  constructor(private readonly text: string) {}

  /** False when the node cannot be edited line by line, so that its parent must write it anew. */
  edit(node: unknown, before: unknown, after: unknown): boolean {
    if (isDeepStrictEqual(before, after)) return true;
    this.changed.add(node);
    if (!isCollection(node) || node.flow) return false;
    if (isMap(node) && isRecord(before) && isRecord(after)) return this.#editMap(node, before, after);
    return isSeq(node) && Array.isArray(before) && Array.isArray(after) && this.#editSeq(node, before, after);
  }

  #editMap(map: YAMLMap, before: Record<string, unknown>, after: Record<string, unknown>): boolean {
    if (Object.keys(after).length === 0) return false;
    const column = this.#columnOf(startOf(map.items[0]?.key));
    const added: [string, unknown][] = [];
    for (const name of new Set([...Object.keys(before), ...Object.keys(after)])) {
      const [was, is] = [own(before, name), own(after, name)];
      if (isDeepStrictEqual(was, is)) continue;
      const pair = map.items.find(({ key }) => isScalar(key) && String(key.value) === name);
      if (!pair) added.push([name, is]);
      else if (is === undefined) this.#removeLines(pair);
      else if (!this.edit(pair.value, was, is)) this.#replace(startOf(pair.key), pair, pair.value, name, is);
    }
    if (added.length > 0) this.#insertLines(this.#nextLine(endOf(map)), column, Object.fromEntries(added));
    return true;
  }

  #editSeq(seq: YAMLSeq, before: readonly unknown[], after: readonly unknown[]): boolean {
    if (after.length < before.length) return false;
    const column = this.#columnOf(startOf(seq));
    let kept = 0;
    for (const [index, value] of after.entries()) {
      const insertionsLeft = after.length - index - (before.length - kept);
      const comesLater =
        !isDeepStrictEqual(value, before[kept]) &&
        after
          .slice(index + 1, index + 1 + insertionsLeft)
          .some((each) => isDeepStrictEqual(each, before[kept]));
      if (kept === before.length || comesLater) {
        this.#insertLines(
          kept === 0 ? startOf(seq) - column : this.#nextLine(endOf(seq.items[kept - 1])),
          column,
          [value],
        );
        continue;
      }
      const item = seq.items[kept];
      if (!this.edit(item, before[kept++], value)) this.#replace(startOf(item), item, item, undefined, value);
    }
    return true;
  }

  /** Writes a pair or an item anew, in flow style if it had that and was not empty. */
  #replace(from: number, whole: unknown, node: unknown, name: string | undefined, value: unknown): void {
    const isFlow = isCollection(node) && !!node.flow && node.items.length > 0;
    const key = name === undefined ? '' : `${toYaml(name).trimEnd()}: `;
    const yaml = isFlow ? key + toYaml(value, true) : toYaml(name === undefined ? value : { [name]: value });
    const to = endOf(whole);
    const text = yaml.trimEnd().replaceAll('\n', `\n${' '.repeat(this.#columnOf(from))}`);
    const gap = this.text[to - 1] === '\n' ? '\n' : ' '.repeat(Number(this.text[to] === '#'));
    this.edits.push({ from, to, text: text + gap });
    if (isNode(node)) visit(node, (_, inner) => void this.changed.add(inner));
  }

  #removeLines(pair: Pair): void {
    const start = startOf(pair.key);
    this.edits.push({ from: start - this.#columnOf(start), to: this.#nextLine(endOf(pair)), text: '' });
  }

  #insertLines(at: number, column: number, value: unknown): void {
    this.edits.push({ from: at, to: at, text: toYaml(value).replaceAll(/^(?=.)/gm, ' '.repeat(column)) });
  }

  #columnOf(offset: number): number {
    return offset === 0 ? 0 : offset - this.text.lastIndexOf('\n', offset - 1) - 1;
  }

  #nextLine(offset: number): number {
    return this.text.indexOf('\n', offset - 1) + 1;
  }
}

function readsAs(text: string, value: unknown): boolean {
  try {
    const [document, another] = parseYaml(text);
    if (!document || another || document.errors.length > 0) return false;
    return isDeepStrictEqual(document.toJS({ maxAliasCount: -1 }), value);
  } catch {
    return false;
  }
}

/** `text` is the whole file, ending in a newline. */
export function spliceDocument(
  text: string,
  document: Document.Parsed,
  before: unknown,
  after: unknown,
): Edit[] {
  const splicer = new Splicer(text);
  const { edits, changed } = splicer;
  const isEdited = splicer.edit(document.contents, before, after);
  // An alias of what has changed must keep the old value, so that is written out.
  visit(document, {
    Alias(_, alias) {
      const [from, to] = [startOf(alias), endOf(alias)];
      const source = alias.resolve(document);
      if (changed.has(source) && !edits.some((edit) => edit.from <= from && to <= edit.to))
        edits.push({ from, to, text: JSON.stringify(source?.toJS(document, { maxAliasCount: -1 })) });
    },
  });
  const [from, to] = document.range;
  const shifted = edits.map((edit) => ({ ...edit, from: edit.from - from, to: edit.to - from }));
  if (
    isEdited &&
    readsAs(applyEdits(text.slice(from, Math.max(to, text.indexOf('\n', to - 1) + 1)), shifted), after)
  )
    return edits;
  // YAML has many corners. In one that editing gets wrong, the value is right and the document's layout is lost.
  const start = startOf(document.contents);
  const end = endOf(document.contents);
  const fresh = `${start > 0 && text[start - 1] !== '\n' ? '\n' : ''}${toYaml(after)}`;
  return [{ from: start, to: text[end] === '\n' ? end + 1 : end, text: fresh }];
}
