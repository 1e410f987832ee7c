// Reads a dump an object at a time. A large cluster's runs to a gigabyte.
import { messageOf } from '../kube/errors.ts';
import { readPage } from '../kube/read-page.ts';
import { formatProblem, type Problem } from '../policy/problems.ts';
import { UsageError } from '../policy/usage-error.ts';
import { looksLikeJson } from './json.ts';
import { manifestsIn, manifestsOf, nameOfFile, parseManifests, piecesOf, type Manifest } from './read.ts';
import { scanYaml } from './scan-yaml.ts';

/** Up to this size JSON may have any form, and a problem is reported with its line. */
const MAX_WHOLE_MIB = 16;
const MAX_WHOLE_YAML_MIB = 1;
const MAX_LIST_MIB = 4096;
/** The API server starts a PodList so, and does not repeat the kind in its items. */
const TYPED_LIST = /^\s*\{\s*"kind":\s*"(?<kind>\w+)List",\s*"apiVersion":\s*"(?<apiVersion>[^"]+)"/;

async function scanList(
  name: string,
  text: AsyncIterable<string>,
  implied: object | undefined,
  onManifest: (manifest: Manifest) => void,
) {
  const fail = (problem: Problem): UsageError => new UsageError(`${name}: ${formatProblem(problem)}`);
  let count = 0;
  try {
    await readPage(text, (item: object) =>
      manifestsIn({ ...implied, ...item }, ['items', count++], fail).forEach(onManifest),
    );
    if (count === 0) throw new Error('it has no items');
  } catch (error) {
    if (error instanceof UsageError) throw error;
    throw new UsageError(
      `${name}: a file of over ${MAX_WHOLE_MIB} MiB must be one JSON List, and this one fails after ${count} items: ${messageOf(error)}`,
    );
  }
}

/** Resolves with whether the file is too large for the commands that read it whole. */
export async function scanFile(file: string, onManifest: (manifest: Manifest) => void): Promise<boolean> {
  const name = nameOfFile(file);
  const pieces = piecesOf(file, MAX_LIST_MIB);
  let head = '';
  let length = 0;
  /** Resolves with whether the file ends within this size. */
  const readUpTo = async (mib: number): Promise<boolean> => {
    while (head.length <= mib * 2 ** 20) {
      const { done, value } = await pieces.next();
      if (done) return true;
      head += value;
    }
    return false;
  };
  async function* whole(): AsyncGenerator<string> {
    length = head.length;
    for (let at = 0; at < head.length; at += 2 ** 16) yield head.slice(at, at + 2 ** 16);
    head = '';
    for await (const piece of pieces) {
      length += piece.length;
      yield piece;
    }
  }

  if ((await readUpTo(MAX_WHOLE_YAML_MIB)) || (looksLikeJson(head) && (await readUpTo(MAX_WHOLE_MIB)))) {
    const source = parseManifests(name, head);
    // A kubectl that fails leaves an empty file.
    if (source.documents.every(({ value }) => value === null))
      throw new UsageError(`${name}: holds no object`);
    manifestsOf([source]).forEach(onManifest);
  } else if (looksLikeJson(head)) await scanList(name, whole(), TYPED_LIST.exec(head)?.groups, onManifest);
  else await scanYaml(name, whole(), onManifest);
  return length > MAX_WHOLE_MIB * 2 ** 20;
}
