// Reads files of Kubernetes objects, and says where in them a problem lies.
import { createReadStream } from 'node:fs';
import { text as readAll } from 'node:stream/consumers';
import { TextDecoder } from 'node:util';
import { isMap, isNode, isScalar, LineCounter, type Document } from 'yaml';
import type * as z from 'zod';
import { ADMITTED_KINDS } from '../admission/mutate.ts';
import { messageOf } from '../kube/errors.ts';
import { firstProblem, formatProblem, type Problem } from '../policy/problems.ts';
import { UsageError } from '../policy/usage-error.ts';
import { isRecord } from '../scheduling/objects.ts';
import { asYamlStream, isCutShort, looksLikeJson, parseJsonStream } from './json.ts';
import { parseYaml } from './yaml.ts';

const MAX_FILE_MIB = 64;
/** The `yaml` package's measure of how far aliases multiply a document. */
const MAX_ALIAS_COUNT = 10_000;
const CHECKED_KINDS = ['List', ...ADMITTED_KINDS.flatMap((kind) => [kind, `${kind}List`])];

export interface SourceFile {
  name: string;
  /** With plain line ends, and one at its end. */
  text: string;
  isJson: boolean;
  documents: SourceDocument[];
}

export interface SourceDocument {
  /** JSON has none: it is never edited in place. */
  document?: Document.Parsed;
  /** Null for an empty document. */
  value: unknown;
  /** The objects in it: several in a List. */
  manifests: Manifest[];
}

export interface Manifest {
  object: Record<string, unknown>;
  apiVersion: string;
  kind: string;
  /** From the document's root to the object. */
  path: (string | number)[];
  /** An error that names the file, line, document and field. */
  error(problem: Problem): UsageError;
}

/** `-` is standard input. */
export function nameOfFile(file: string): string {
  return file === '-' ? 'stdin' : file;
}

/** By the byte order mark. Windows PowerShell's `>` writes UTF-16. */
function decoderFor(start: Buffer): TextDecoder {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[start.toString('hex', 0, 2)];
  return new TextDecoder(encoding ?? 'utf-8', { fatal: true });
}

/** A file's text, a piece at a time. */
export async function* piecesOf(file: string, maxMib = MAX_FILE_MIB): AsyncGenerator<string> {
  let decoder: TextDecoder | undefined;
  let size = 0;
  try {
    const stream: AsyncIterable<Buffer> = file === '-' ? process.stdin : createReadStream(file);
    for await (const chunk of stream) {
      size += chunk.length;
      if (size > maxMib * 2 ** 20) throw new Error(`it is over the limit of ${maxMib} MiB`);
      decoder ??= decoderFor(chunk);
      yield decoder.decode(chunk, { stream: true });
    }
    yield decoder?.decode() ?? '';
  } catch (error) {
    throw new UsageError(`cannot read ${nameOfFile(file)}: ${messageOf(error)}`);
  }
}

/** Where a field is written, or else the nearest thing around it that is. */
function offsetOf(document: Document.Parsed, path: readonly PropertyKey[]): number {
  for (let depth = path.length; depth > 0; depth--) {
    const parent = document.getIn(path.slice(0, depth - 1), true);
    const node = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path[depth - 1])?.key
      : document.getIn(path.slice(0, depth), true);
    if (isNode(node) && node.range) return node.range[0];
  }
  return document.contents?.range[0] ?? document.range[0];
}

export function manifestsIn(value: unknown, path: Manifest['path'], fail: Manifest['error']): Manifest[] {
  const error = (problem: Problem): UsageError => fail({ ...problem, path: [...path, ...problem.path] });
  if (!isRecord(value)) throw error({ path: [], message: 'is not a Kubernetes object' });
  const { apiVersion, kind, items } = value;
  if (typeof kind !== 'string') throw error({ path: ['kind'], message: 'is required' });
  if (typeof apiVersion !== 'string') throw error({ path: ['apiVersion'], message: 'is required' });
  // Other kinds pass through, so a typo in one of these would otherwise go unnoticed.
  const letters = kind.normalize('NFKC').replaceAll(/\W/g, '').toLowerCase();
  const meant = CHECKED_KINDS.find((each) => each !== kind && each.toLowerCase() === letters);
  if (meant && !apiVersion.includes('.')) throw error({ path: ['kind'], message: `must be spelt ${meant}` });
  if (!kind.endsWith('List') || !Array.isArray(items))
    return [{ object: value, apiVersion, kind, path, error }];
  // The items of a NodeList, as the API server sends it, do not repeat their kind.
  const implied = kind === 'List' ? {} : { apiVersion, kind: kind.slice(0, -'List'.length) };
  return items.flatMap((item: unknown, index) =>
    manifestsIn(isRecord(item) ? { ...implied, ...item } : item, [...path, 'items', index], fail),
  );
}

interface Parsed extends Omit<SourceDocument, 'manifests'> {
  fail: Manifest['error'];
}

/** Names a line of a text, and the index of its document, as the user would find them. */
type Place = (line: number, document: number) => string;

function placeIn(name: string): Place {
  return (line, document) => `${name}:${line}: document ${document + 1}`;
}

export function yamlDocuments(text: string, place: Place): Parsed[] {
  const lineCounter = new LineCounter();
  return parseYaml(text, lineCounter).map((document, index) => {
    const errorAt = (offset: number, message: string): UsageError =>
      new UsageError(`${place(lineCounter.linePos(offset).line, index)}: ${message}`);
    const [syntaxError] = document.errors;
    if (syntaxError) throw errorAt(syntaxError.pos[0], syntaxError.message);
    let value: unknown;
    try {
      value = document.toJS({ maxAliasCount: MAX_ALIAS_COUNT });
      // An alias to the node that holds it makes a value without end.
      JSON.stringify(value);
    } catch (error) {
      throw errorAt(offsetOf(document, []), `cannot expand its aliases: ${messageOf(error).split('\n')[0]}`);
    }
    const fail = (problem: Problem): UsageError =>
      errorAt(offsetOf(document, problem.path), formatProblem(problem));
    return { value, document, fail };
  });
}

/** JSON is YAML too, and only the YAML parser knows lines, so it reads whatever has a problem. */
function jsonDocuments(name: string, text: string): Parsed[] {
  const asYaml = (): Parsed[] => yamlDocuments(asYamlStream(text), placeIn(name));
  const documents = parseJsonStream(text)?.map((value, index) => ({
    value,
    fail: (problem: Problem) =>
      asYaml()[index]?.fail(problem) ?? new UsageError(`${name}: ${formatProblem(problem)}`),
  }));
  if (!documents && isCutShort(text))
    throw new UsageError(`${name}:${text.split('\n').length - 1}: the JSON ends too early`);
  return documents ?? asYaml().map(({ value, fail }) => ({ value, fail }));
}

export function parseManifests(name: string, saved: string): SourceFile {
  const lines = saved.replaceAll(/\r\n?/g, '\n');
  const text = lines === '' || lines.endsWith('\n') ? lines : `${lines}\n`;
  const isJson = looksLikeJson(text);
  const parsed = isJson ? jsonDocuments(name, text) : yamlDocuments(text, placeIn(name));
  const documents = parsed.map(({ value, document, fail }) => ({
    value,
    document,
    manifests: value === null ? [] : manifestsIn(value, [], fail),
  }));
  return { name, text, isJson, documents };
}

export async function readSourceFiles(files: readonly string[]): Promise<SourceFile[]> {
  const sources: SourceFile[] = [];
  for (const file of files) sources.push(parseManifests(nameOfFile(file), await readAll(piecesOf(file))));
  return sources;
}

export function manifestsOf(sources: readonly SourceFile[]): Manifest[] {
  return sources.flatMap(({ documents }) => documents.flatMap(({ manifests }) => manifests));
}

export function validate<T>(schema: z.ZodType<T>, manifest: Manifest): T {
  const result = schema.safeParse(manifest.object);
  if (!result.success) throw manifest.error(firstProblem(result.error, manifest.object));
  return result.data;
}
