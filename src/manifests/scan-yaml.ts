// Reads large YAML a document at a time, and a List an item at a time. The parser takes 70 times the size of its text.
// Indentation alone tells where an item ends, so the text is cut between lines before it is parsed.
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { isAlias, visit, type Document } from 'yaml';
import { UsageError } from '../policy/usage-error.ts';
import { valueAt } from '../scheduling/objects.ts';
import { manifestsIn, yamlDocuments, type Manifest } from './read.ts';

const MAX_PART_MIB = 16;
const NEW_DOCUMENT = /^---(\s|$)/;
const ITEMS_KEY = /^items:\s*(#.*)?$/;
const BULLET = /^ *-(?= |$)/;

/** Some lines of a file, which remember their numbers. */
class Part {
  readonly #lines: string[] = [];
  readonly #numbers: number[] = [];
  #length = 0;

  constructor(private readonly file: string) {}

  add(line: string, number: number): void {
    this.#lines.push(line);
    this.#numbers.push(number);
    this.#length += line.length + 1;
    if (this.#length > MAX_PART_MIB * 2 ** 20)
      throw new UsageError(
        `${this.file}:${this.#numbers[0]}: over ${MAX_PART_MIB} MiB of YAML cannot be read an object at a time. Save it as kubectl get -o json does`,
      );
  }

  addTo(other: Part): void {
    for (const [index, line] of this.#lines.entries()) other.add(line, this.#numbers[index] ?? 0);
  }

  parse(edit = (text: string) => text) {
    const place = (line: number): string => `${this.file}:${this.#numbers[line - 1] ?? this.#numbers.at(-1)}`;
    return yamlDocuments(edit(`${this.#lines.join('\n')}\n`), place);
  }
}

function hasAnchor(document: Document | undefined): boolean {
  let found = false;
  if (document) visit(document, { Node: (_, node) => void (found ||= !isAlias(node) && !!node.anchor) });
  return found;
}

/** Undefined for an item that needs the rest of its List: for its kind, for an anchor, or to tell what is wrong. */
function parseAlone(item: Part): ReturnType<Part['parse']> | undefined {
  try {
    const parsed = item.parse((text) => text.replace('-', ' '));
    return parsed.every(({ value, document }) => valueAt(value, ['kind']) && !hasAnchor(document))
      ? parsed
      : undefined;
  } catch (error) {
    if (error instanceof UsageError) return undefined;
    throw error;
  }
}

export async function scanYaml(
  file: string,
  text: AsyncIterable<string>,
  onManifest: (manifest: Manifest) => void,
): Promise<void> {
  let rest = new Part(file);
  let item: Part | undefined;
  /** What starts an item, up to its dash. Empty until the first, and undefined outside `items`. */
  let bullet: string | undefined;
  const passOn = (parsed: ReturnType<Part['parse']>): void => {
    // A copy, because in V8 a slice keeps the whole text alive.
    for (const { value, fail } of parsed)
      if (value !== null) manifestsIn(structuredClone(value), [], fail).forEach(onManifest);
  };
  const endItem = (): void => {
    const parsed = item && parseAlone(item);
    if (parsed) passOn(parsed);
    else item?.addTo(rest);
    item = undefined;
  };

  let number = 0;
  for await (const line of createInterface({ input: Readable.from(text), crlfDelay: Infinity })) {
    if (bullet === '') bullet = BULLET.exec(line)?.[0] ?? (/^\s*(#|$)/.test(line) ? '' : undefined);
    if (bullet && BULLET.exec(line)?.[0] === bullet) {
      endItem();
      item = new Part(file);
    } else if (/^[^\s#]/.test(line)) {
      endItem();
      bullet = ITEMS_KEY.test(line) ? '' : undefined;
      if (NEW_DOCUMENT.test(line)) {
        passOn(rest.parse());
        rest = new Part(file);
      }
    }
    (item ?? rest).add(line, ++number);
  }
  endItem();
  passOn(rest.parse());
}
